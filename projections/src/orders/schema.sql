CREATE TABLE orders (
    id              uuid        PRIMARY KEY,
    -- Of the event that placed it.
    position        bigint      NOT NULL,
    user_id         uuid        NOT NULL,
    voucher_id      uuid        NOT NULL,
    place_id        uuid        NOT NULL,
    amount          bigint      NOT NULL,
    currency        text        NOT NULL,
    created_at      timestamptz NOT NULL,
    pay_by          timestamptz NOT NULL,
    status          text        NOT NULL,
    paid_at         timestamptz,
    refunded_amount bigint      NOT NULL,
    -- Each is NULL while there is nothing to say.
    rights          jsonb,
    -- The events of its refunds, disputes and redemptions.
    history         jsonb,
    -- The site's days on which it is in the books.
    created_on      date        NOT NULL,
    paid_on         date,
    -- The payment that paid it.
    payment_id      uuid,
    -- The least real of its payments, if any had play money: 0 for the sandbox, and 1 for a provider's test mode.
    play_money      smallint,
    -- The rest derives from its history.
    is_test         boolean     NOT NULL DEFAULT false,
    is_owed         boolean     NOT NULL DEFAULT false,
    -- Whether some of what is owed has no refund under way.
    has_failed      boolean     NOT NULL DEFAULT false,
    -- Whether it is paid and its voucher still has a value, though a dispute may block it.
    is_unused       boolean     NOT NULL,
    retry_at        timestamptz
);

-- Each voucher's terms from a position on. An order has the last ones before its own position.
CREATE TABLE order_terms (
    voucher_id uuid   NOT NULL,
    position   bigint NOT NULL,
    terms      jsonb  NOT NULL,
    PRIMARY KEY (voucher_id, position)
);

-- Sums are numeric, since nothing bounds what can be ordered in a day.
CREATE TABLE books (
    place_id        uuid    NOT NULL,
    day             date    NOT NULL,
    currency        text    COLLATE "C" NOT NULL,
    voucher_id      uuid    NOT NULL,
    ordered_count   numeric NOT NULL,
    ordered_amount  numeric NOT NULL,
    sold_count      numeric NOT NULL,
    sold_amount     numeric NOT NULL,
    paid_count      numeric NOT NULL,
    paid_amount     numeric NOT NULL,
    refunded_count  numeric NOT NULL,
    refunded_amount numeric NOT NULL,
    redeemed_count  numeric NOT NULL,
    redeemed_amount numeric NOT NULL,
    earned_count    numeric NOT NULL,
    earned_amount   numeric NOT NULL,
    unused_count    numeric NOT NULL,
    unused_amount   numeric NOT NULL,
    owed_count      numeric NOT NULL,
    owed_amount     numeric NOT NULL,
    disputed_count  numeric NOT NULL,
    disputed_amount numeric NOT NULL,
    PRIMARY KEY (place_id, day, currency, voucher_id)
);
