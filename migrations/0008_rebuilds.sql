-- The last rebuild of each read model that was asked for through the API. A worker does those that have not ended.
CREATE TABLE rebuild_requests (
    name     text        PRIMARY KEY,
    id       uuid        NOT NULL,
    asked_at timestamptz NOT NULL,
    ended_at timestamptz,
    error    text
);
COMMENT ON TABLE rebuild_requests IS 'plaza: emptied by a restore';
