CREATE TABLE vouchers (
    id         uuid        PRIMARY KEY,
    -- The position of the event that gave the voucher to its place: its creation, or a merge.
    position   bigint      NOT NULL,
    place_id   uuid        NOT NULL,
    created_at timestamptz NOT NULL,
    terms      jsonb       NOT NULL,
    quota      jsonb,
    taken      bigint      NOT NULL,
    -- How many people are in the draw or on the waiting list.
    waiting    bigint      NOT NULL,
    -- The date on which the round opened that `taken` and `waiting` belong to.
    round      date,
    is_drawn   boolean     NOT NULL
);

-- Each person's last entry in a draw or on a waiting list.
CREATE TABLE entries (
    user_id    uuid        NOT NULL,
    voucher_id uuid        NOT NULL,
    position   bigint      NOT NULL,
    created_at timestamptz NOT NULL,
    -- NULL on a waiting list.
    ticket     bigint,
    -- `waiting`, `won` or `lost`.
    outcome    text        NOT NULL,
    order_id   uuid,
    PRIMARY KEY (user_id, voucher_id)
);

CREATE TABLE draws (
    voucher_id uuid   PRIMARY KEY,
    commitment text   NOT NULL,
    tickets    bigint NOT NULL DEFAULT 0,
    seed       text
);

CREATE TABLE drawn_tickets (
    voucher_id uuid    NOT NULL,
    attempt    bigint  NOT NULL,
    ticket     bigint  NOT NULL,
    has_won    boolean NOT NULL,
    PRIMARY KEY (voucher_id, attempt)
);
