CREATE TABLE vouchers (
    id         uuid        PRIMARY KEY,
    -- The position of the event that created the voucher.
    position   bigint      NOT NULL,
    place_id   uuid        NOT NULL,
    created_at timestamptz NOT NULL,
    terms      jsonb       NOT NULL,
    quota      jsonb,
    taken      bigint      NOT NULL
);
