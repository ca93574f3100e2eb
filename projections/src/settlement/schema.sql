-- How each order changed a place's figures in a month. A month is named by its first day.
CREATE TABLE statement_lines (
    place_id       uuid    NOT NULL,
    month          date    NOT NULL,
    order_id       uuid    NOT NULL,
    currency       text    COLLATE "C" NOT NULL,
    voucher_id     uuid    NOT NULL,
    commission_bps integer NOT NULL,
    paid           bigint  NOT NULL,
    refunded       bigint  NOT NULL,
    earned         bigint  NOT NULL,
    commission     bigint  NOT NULL,
    fees           bigint  NOT NULL,
    settled        bigint  NOT NULL,
    unused         bigint  NOT NULL,
    owed           bigint  NOT NULL,
    disputed       bigint  NOT NULL,
    PRIMARY KEY (place_id, month, order_id, currency)
);

-- The sums of those lines and of the month's transfers. They have the type numeric, because they have no limit.
CREATE TABLE statements (
    place_id   uuid    NOT NULL,
    month      date    NOT NULL,
    currency   text    COLLATE "C" NOT NULL,
    paid       numeric NOT NULL,
    refunded   numeric NOT NULL,
    earned     numeric NOT NULL,
    commission numeric NOT NULL,
    fees       numeric NOT NULL,
    settled    numeric NOT NULL,
    unused     numeric NOT NULL,
    owed       numeric NOT NULL,
    disputed   numeric NOT NULL,
    PRIMARY KEY (place_id, month, currency)
);

CREATE TABLE closed_months (month date PRIMARY KEY);

-- A transfer that is withdrawn gets a second row, with the opposite amount.
CREATE TABLE transfers (
    position      bigint      PRIMARY KEY,
    id            uuid        NOT NULL,
    place_id      uuid        NOT NULL,
    month         date        NOT NULL,
    amount        bigint      NOT NULL,
    currency      text        NOT NULL,
    reference     text        NOT NULL,
    recorded_at   timestamptz NOT NULL,
    is_withdrawal boolean     NOT NULL,
    mode          text        NOT NULL
);

-- The orders that have a split ahead, or whose last split has failed.
CREATE TABLE order_splits (
    id       uuid   PRIMARY KEY,
    position bigint NOT NULL,
    place_id uuid   NOT NULL,
    due_at   timestamptz,
    failure  text
);

-- The payments and refunds that no bill has shown yet.
CREATE TABLE unbilled (
    order_id   uuid        NOT NULL,
    -- The refund's id, or for a payment its own.
    id         uuid        NOT NULL,
    payment_id uuid        NOT NULL,
    provider   text        NOT NULL,
    account    text        NOT NULL,
    amount     bigint      NOT NULL,
    currency   text        NOT NULL,
    -- The money moved between these two times.
    begun_at   timestamptz NOT NULL,
    known_at   timestamptz NOT NULL,
    PRIMARY KEY (order_id, id)
);

CREATE TABLE differences (
    id          uuid        PRIMARY KEY,
    position    bigint      NOT NULL,
    finding     jsonb       NOT NULL,
    found_at    timestamptz NOT NULL,
    resolved_at timestamptz,
    resolved_by uuid
);

-- The site's own commission has the nil id.
CREATE TABLE commissions (
    place_id uuid    PRIMARY KEY,
    bps      integer NOT NULL
);

CREATE TABLE merchant_accounts (
    place_id uuid NOT NULL,
    provider text NOT NULL,
    account  text NOT NULL,
    PRIMARY KEY (place_id, provider)
);
