CREATE TABLE orders (
    id              uuid        PRIMARY KEY,
    -- The position of the event that placed the order.
    position        bigint      NOT NULL,
    user_id         uuid        NOT NULL,
    voucher_id      uuid        NOT NULL,
    -- The place that sold it, and the one that answers for it after a merge.
    place_id        uuid        NOT NULL,
    moved_to        uuid,
    quantity        integer     NOT NULL,
    awarded         text,
    amount          bigint      NOT NULL,
    currency        text        NOT NULL,
    created_at      timestamptz NOT NULL,
    pay_by          timestamptz NOT NULL,
    status          text        NOT NULL,
    paid_at         timestamptz,
    refunded_amount bigint      NOT NULL,
    -- `rights` and `history` are NULL while they have nothing to record.
    rights          jsonb,
    -- The events of the order's refunds, disputes and redemptions.
    history         jsonb,
    -- The days on which the order was placed and paid, in the site's time zone. The books use these days.
    created_on      date        NOT NULL,
    paid_on         date,
    -- The payment that paid the order.
    payment_id      uuid,
    -- Set if any of the order's payments used play money: 0 for the sandbox, and 1 for a provider's test mode. The
    -- lowest value wins.
    play_money      smallint,
    -- Maps a payment's id to whether its money is on its way. A payment that was never delayed may be missing.
    delayed         jsonb,
    -- The end of the validity, with the voucher's extensions, and the end of which the buyer was last reminded.
    lapses_at       timestamptz,
    reminded_of     timestamptz,
    -- The remaining columns are derived from the order's history.
    is_test         boolean     NOT NULL DEFAULT false,
    is_owed         boolean     NOT NULL DEFAULT false,
    -- Whether some of the money that is owed has no refund in progress.
    has_failed      boolean     NOT NULL DEFAULT false,
    -- Whether the order is paid and its voucher still has a value, even if a dispute blocks the voucher.
    is_unused       boolean     NOT NULL,
    is_disputed     boolean     NOT NULL DEFAULT false,
    retry_at        timestamptz,
    -- The places at which its units were redeemed.
    used_at         uuid[],
    -- Three days before the voucher lapses. If it was paid with less than six days left, halfway to that time.
    remind_at       timestamptz GENERATED ALWAYS AS (
        CASE WHEN is_unused AND NOT (is_test OR is_disputed) AND lapses_at IS DISTINCT FROM reminded_of THEN
            to_timestamp(ceil(date_part('epoch',
                lapses_at - 'epoch' - least(interval '72 hours', (lapses_at - paid_at) / 2)
            )))
        END
    ) STORED
);

-- The history of each voucher's terms. An order has the last terms before the order's own position.
CREATE TABLE order_terms (
    voucher_id uuid   NOT NULL,
    position   bigint NOT NULL,
    terms      jsonb  NOT NULL,
    PRIMARY KEY (voucher_id, position)
);

-- The sums have the type numeric, because there is no limit to what can be ordered in a day.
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
