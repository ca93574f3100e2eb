-- The nodes that run on this database. Each renews its row every second, and then names itself in Redis and on NATS.
-- A node that is named there and has no fresh row here belongs to another database.
CREATE TABLE running_nodes (
    id      uuid        PRIMARY KEY,
    seen_at timestamptz NOT NULL
);
COMMENT ON TABLE running_nodes IS 'plaza: left alone';

-- Erasures and revocations up to this time stay undone after a restore, because the operator has asked for that.
ALTER TABLE site ADD revocations_waived_until timestamptz;

CREATE INDEX accounts_of_site_staff ON accounts (role) WHERE role <> 'user';
