CREATE TABLE places (
    id           uuid        PRIMARY KEY,
    -- Of the event that created it.
    position     bigint      NOT NULL UNIQUE,
    created_at   timestamptz NOT NULL,
    category_key text        COLLATE "C" NOT NULL,
    details      jsonb       NOT NULL
);
CREATE INDEX places_by_category ON places (category_key, position);
