-- For each kind of number, the first that no node has leased.
CREATE TABLE id_segments (
    name text   PRIMARY KEY,
    next bigint NOT NULL
);
COMMENT ON TABLE id_segments IS 'plaza: backed up';
