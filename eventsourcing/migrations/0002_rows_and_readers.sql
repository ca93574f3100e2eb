-- The nodes that run on this database. Each node renews its row every second, and then announces its id in Redis and on
-- NATS. A node that is announced there and has no recent row here belongs to another database.
CREATE TABLE running_nodes (
    id      uuid        PRIMARY KEY,
    seen_at timestamptz NOT NULL
);
COMMENT ON TABLE running_nodes IS 'plaza: left alone';

-- Runs an application's own statements in the commit of its events. `base` is the result of append_events, and is
-- passed through. Each statement gets its argument as $1. If one that must change a row does not, the whole commit
-- fails, and the error's detail is the number of the unit of work that staged the statement.
CREATE FUNCTION write_rows(base bigint, statements text[], arguments text[], must_write boolean[], units bigint[])
RETURNS bigint
LANGUAGE plpgsql VOLATILE
SET jit = off
-- All other writers wait while this runs, so it must not wait long for a locked row.
SET lock_timeout = '2s'
AS $$
DECLARE
    written bigint;
BEGIN
    IF base IS NULL THEN
        RETURN NULL;
    END IF;
    IF current_setting('synchronous_commit') = 'off' THEN
        PERFORM set_config('synchronous_commit', 'on', true);
    END IF;
    FOR number IN 1 .. cardinality(statements) LOOP
        EXECUTE statements[number] USING arguments[number]::jsonb;
        GET DIAGNOSTICS written = ROW_COUNT;
        IF must_write[number] AND written = 0 THEN
            RAISE EXCEPTION 'a row that had to be written was not' USING ERRCODE = 'ES001', DETAIL = units[number];
        END IF;
    END LOOP;
    RETURN base;
END
$$;

-- The functions below are how an application's own SQL reads the log. Postgres inlines those that return rows, so they
-- cost nothing, and each says by its arguments which index it uses.

-- The position of the last event, or 0.
CREATE FUNCTION log_head() RETURNS bigint
LANGUAGE plpgsql STABLE
SET enable_seqscan = off
AS 'BEGIN RETURN (SELECT coalesce(max(position), 0) FROM events); END';

-- The event at a position, if there is one.
CREATE FUNCTION event_at(bigint) RETURNS SETOF events
LANGUAGE sql STABLE AS 'SELECT * FROM events WHERE position = $1';

-- The events after the first position, up to and including the second.
CREATE FUNCTION events_between(bigint, bigint) RETURNS SETOF events
LANGUAGE sql STABLE AS 'SELECT * FROM events WHERE position > $1 AND position <= $2';

-- The events of all aggregates of a type.
CREATE FUNCTION events_of_type(text) RETURNS SETOF events
LANGUAGE sql STABLE AS 'SELECT * FROM events WHERE aggregate_type = $1';

-- The events of one aggregate, by its type and its id.
CREATE FUNCTION events_of_aggregate(text, uuid) RETURNS SETOF events
LANGUAGE sql STABLE AS 'SELECT * FROM events WHERE aggregate_type = $1 AND aggregate_id = $2::text';
