-- The log, and the tables of its projections and reactors.

-- The log. The first seven columns and the primary key are those of postgres-es, so that it can read this table.
CREATE TABLE events (
    aggregate_type text COLLATE "C" NOT NULL,
    aggregate_id   text COLLATE "C" NOT NULL,
    sequence       bigint           NOT NULL,
    event_type     text             NOT NULL,
    event_version  text             NOT NULL,
    payload        json             NOT NULL,
    metadata       json             NOT NULL,
    position       bigint           NOT NULL UNIQUE,
    commit_id      uuid             NOT NULL,
    recorded_at    timestamptz      NOT NULL,
    PRIMARY KEY (aggregate_type, aggregate_id, sequence)
)
-- Vacuum frees nothing here, but writes every new page again. At its usual speed it would slow down commits under load.
WITH (autovacuum_vacuum_cost_delay = 20);

-- Unique names that aggregates hold. Each row derives from an event.
CREATE TABLE claims (
    namespace    text COLLATE "C" NOT NULL,
    key          text COLLATE "C" NOT NULL,
    aggregate_id uuid             NOT NULL,
    PRIMARY KEY (namespace, key)
);

-- Idempotency records: the first answer to each request that had an idempotency key. `key` and `request` are hashes.
CREATE TABLE receipts (
    key       uuid        PRIMARY KEY,
    request   uuid        NOT NULL,
    answer    text        NOT NULL,
    position  bigint      NOT NULL,
    stored_at timestamptz NOT NULL
);
CREATE INDEX receipts_by_age ON receipts (stored_at);

-- Snapshots may be deleted at any time. The name differs from that of the snapshot table of postgres-es, whose rows
-- have another form.
CREATE TABLE aggregate_snapshots (
    aggregate_type text COLLATE "C" NOT NULL,
    aggregate_id   uuid             NOT NULL,
    sequence       bigint           NOT NULL,
    commit_id      uuid             NOT NULL,
    format         integer          NOT NULL,
    state          bytea            NOT NULL,
    PRIMARY KEY (aggregate_type, aggregate_id)
);
-- A state consists mostly of ids, and compressing them costs more than it saves.
ALTER TABLE aggregate_snapshots ALTER state SET STORAGE EXTERNAL;

-- Every table says whether a backup holds it, or whether a restore empties it or leaves it alone.
COMMENT ON TABLE events IS 'plaza: backed up';
COMMENT ON TABLE claims IS 'plaza: backed up';
COMMENT ON TABLE receipts IS 'plaza: backed up';
COMMENT ON TABLE aggregate_snapshots IS 'plaza: emptied by a restore';

-- Takes one of the library's locks until the transaction ends. Postgres has no timeout that ends a session whose client
-- stalled in the middle of a message. A waiter therefore ends any holder that has been waiting for its client for two
-- seconds.
CREATE FUNCTION take_lock(which integer) RETURNS void
LANGUAGE plpgsql VOLATILE
SET lock_timeout = '500ms'
AS $$
DECLARE
    lock_key CONSTANT integer := 1886151034;
BEGIN
    IF pg_try_advisory_xact_lock(lock_key, which) THEN
        RETURN;
    END IF;
    LOOP
        BEGIN
            PERFORM pg_advisory_xact_lock(lock_key, which);
            RETURN;
        EXCEPTION WHEN lock_not_available THEN
            PERFORM pg_stat_clear_snapshot();
            PERFORM pg_terminate_backend(holder.pid)
            FROM pg_locks held JOIN pg_stat_activity holder USING (pid)
            WHERE held.locktype = 'advisory' AND held.classid = lock_key AND held.objid = which AND held.granted
              AND holder.datname = current_database()
              AND holder.wait_event_type = 'Client'
              AND holder.state_change < clock_timestamp() - interval '2 seconds';
        END;
    END LOOP;
END
$$;

CREATE FUNCTION lock_log() RETURNS void LANGUAGE sql VOLATILE AS 'SELECT take_lock(1)';

-- Appends a batch if everything that it was decided on still holds. Returns the position before the batch's first
-- event, or NULL, having written nothing, if something no longer holds.
--
-- It must be volatile and run under read committed: each statement then sees the commit that the lock waited for.
CREATE FUNCTION append_events(
    new_commit_id uuid,
    -- Where each stream that was read ended: sequence 0 and the nil commit id for an empty one.
    seen_types text[], seen_ids uuid[], seen_sequences bigint[], seen_commit_ids uuid[],
    -- Who held each claim that was read, NULL for nobody.
    seen_namespaces text[], seen_keys text[], seen_holders uuid[],
    unused_receipt_keys uuid[],
    new_types text[], new_ids uuid[], new_sequences bigint[],
    new_event_types text[], new_versions text[], new_payloads text[], new_metadata text[],
    claim_namespaces text[], claim_keys text[], claim_holders uuid[],
    -- The offset of an idempotency record counts the batch's events up to and including those of its own unit of work.
    receipt_keys uuid[], receipt_requests uuid[], receipt_answers text[], receipt_offsets bigint[]
) RETURNS bigint
LANGUAGE plpgsql VOLATILE
-- These plans are made once, perhaps while the tables are still empty, and must suit them when they are not.
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET jit = off
AS $$
DECLARE
    -- A refusal with an idempotency key also waits for the lock, because it may repeat a request that is committing
    -- now.
    waits CONSTANT boolean := cardinality(new_ids) + cardinality(unused_receipt_keys) > 0;
    is_first CONSTANT boolean := current_setting('plaza.has_written', true) IS DISTINCT FROM 'yes';
    head bigint;
    moment timestamptz;
    stale boolean;
BEGIN
    IF waits THEN
        PERFORM lock_log();
    END IF;
    -- A restarted primary shows rows that its synchronous standby never got. Each server process therefore commits a
    -- real write with its first check, and that commit waits for the standby. A client cannot arrange this through a
    -- pooler.
    IF is_first THEN
        PERFORM pg_logical_emit_message(true, 'plaza', ''::text), set_config('plaza.has_written', 'yes', false);
    END IF;
    -- An answer promises that its events are on disk, whatever the server's default.
    IF (waits OR is_first) AND current_setting('synchronous_commit') = 'off' THEN
        PERFORM set_config('synchronous_commit', 'on', true);
    END IF;

    -- One statement, so that a batch of refusals without the lock is confirmed at a single position.
    SELECT
        coalesce(newest.position, 0),
        greatest(newest.recorded_at, date_trunc('milliseconds', clock_timestamp())),
        EXISTS (
            SELECT
            FROM unnest(seen_types, seen_ids, seen_sequences, seen_commit_ids) AS seen (type, id, sequence, commit_id)
            LEFT JOIN LATERAL (
                SELECT sequence, commit_id FROM events
                WHERE aggregate_type = seen.type AND aggregate_id = seen.id::text
                ORDER BY sequence DESC LIMIT 1
            ) actual ON true
            WHERE coalesce(actual.sequence, 0) <> seen.sequence OR actual.commit_id <> seen.commit_id
        ) OR EXISTS (
            SELECT FROM unnest(seen_namespaces, seen_keys, seen_holders) AS seen (namespace, key, holder)
            WHERE seen.holder IS DISTINCT FROM
                (SELECT aggregate_id FROM claims WHERE namespace = seen.namespace AND key = seen.key)
        ) OR EXISTS (
            SELECT FROM receipts WHERE key = ANY (unused_receipt_keys)
        )
    INTO head, moment, stale
    FROM (SELECT) AS one
    LEFT JOIN (SELECT position, recorded_at FROM events ORDER BY position DESC LIMIT 1) newest ON true;

    IF stale THEN
        RETURN NULL;
    END IF;

    IF cardinality(new_ids) > 0 THEN
        INSERT INTO events
        SELECT type, id::text, sequence, event_type, version, payload::json, metadata::json,
               head + ordinal, new_commit_id, moment
        FROM unnest(new_types, new_ids, new_sequences, new_event_types, new_versions, new_payloads, new_metadata)
            WITH ORDINALITY AS event (type, id, sequence, event_type, version, payload, metadata, ordinal);
    END IF;

    IF cardinality(claim_keys) > 0 THEN
        INSERT INTO claims SELECT * FROM unnest(claim_namespaces, claim_keys, claim_holders);
    END IF;

    IF cardinality(receipt_keys) > 0 THEN
        INSERT INTO receipts
        SELECT key, request, answer, head + events_before, moment
        FROM unnest(receipt_keys, receipt_requests, receipt_answers, receipt_offsets)
            AS receipt (key, request, answer, events_before);
    END IF;

    RETURN head;
END
$$;

-- This table has one row. The id keeps this site's Redis keys apart from those of another site. The secret is the key
-- of every hash that must not be guessable. Two random UUIDs give it 244 bits.
CREATE TABLE site (
    id                 uuid        NOT NULL,
    secret             bytea       NOT NULL,
    -- Why outside effects are paused, if they are, and since which position.
    effects_paused     text,
    effects_paused_at  bigint,
    effects_resumed_at timestamptz NOT NULL DEFAULT 'epoch',
    restored_at        timestamptz
);
INSERT INTO site VALUES (gen_random_uuid(), sha256(uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid())));

-- Which worker does each job. A lease saves duplicate work; the jobs' own conditional writes make them correct.
CREATE TABLE leases (
    name       text        PRIMARY KEY,
    holder     uuid        NOT NULL,
    expires_at timestamptz NOT NULL
);

-- The live and the next generation of each read model in Postgres. Each generation has its tables in a schema of its
-- own, and views in this schema show the live tables.
CREATE TABLE projection_generations (
    number    bigint  GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name      text    NOT NULL,
    version   integer NOT NULL,
    live      boolean NOT NULL DEFAULT false,
    position  bigint  NOT NULL DEFAULT 0,
    commit_id uuid    NOT NULL DEFAULT '00000000-0000-0000-0000-000000000000',
    -- The generation is not written until this time, so that the next generation can catch up with it.
    held_until timestamptz NOT NULL DEFAULT '-infinity',
    UNIQUE (name, live)
);

CREATE TABLE reactor_progress (
    name      text        PRIMARY KEY,
    position  bigint      NOT NULL,
    commit_id uuid        NOT NULL,
    saved_at  timestamptz NOT NULL DEFAULT now()
);

-- The tasks of reactors: the events that a reactor has yet to handle. A row is deleted when its task is done.
CREATE TABLE reactor_work (
    id           uuid        PRIMARY KEY,
    number       bigint      GENERATED BY DEFAULT AS IDENTITY,
    reactor      text        NOT NULL,
    aggregate_id uuid        NOT NULL,
    position     bigint      NOT NULL,
    -- NULL makes the task a dead letter.
    due_at       timestamptz DEFAULT 'epoch',
    -- `attempts` counts the failures of the task itself, and `outages` counts consecutive temporary errors.
    attempts     integer     NOT NULL DEFAULT 0,
    outages      integer     NOT NULL DEFAULT 0,
    error        text,
    failed_at    timestamptz,
    UNIQUE (reactor, aggregate_id, position)
);
CREATE INDEX reactor_work_by_time ON reactor_work (reactor, due_at, position) WHERE due_at IS NOT NULL;
CREATE INDEX dead_letters ON reactor_work (number) WHERE due_at IS NULL;

-- Returns the oldest task of each aggregate, if that task is due. The statistics of a queue mostly say that it is
-- empty. Without the settings below, the planner would then read and sort a whole backlog to find a few tasks.
CREATE FUNCTION due_work(of_reactor text, until timestamptz, busy uuid[], at_most bigint) RETURNS SETOF reactor_work
LANGUAGE plpgsql STABLE
SET enable_sort = off
SET enable_seqscan = off
AS $$
BEGIN
    RETURN QUERY
    SELECT * FROM reactor_work work
    WHERE reactor = of_reactor AND due_at <= until AND aggregate_id <> ALL (busy)
      AND position = (SELECT min(position) FROM reactor_work WHERE reactor = of_reactor AND aggregate_id = work.aggregate_id)
    ORDER BY due_at, position LIMIT at_most;
END $$;

-- Why a projection or a reactor makes no progress. A job that keeps failing keeps updating its row.
CREATE TABLE job_faults (
    name    text        PRIMARY KEY,
    error   text        NOT NULL,
    seen_at timestamptz NOT NULL
);

-- The read models that live inside running nodes. Each node reports its own twice a second. `node_tasks` holds the
-- requests to rebuild or verify them.
CREATE UNLOGGED TABLE node_models (
    id         uuid        PRIMARY KEY,
    name       text        NOT NULL,
    node       text        NOT NULL,
    position   bigint,
    rebuilt_to bigint,
    -- The progress of the node's current task.
    done       bigint      NOT NULL,
    total      bigint      NOT NULL,
    seen_at    timestamptz NOT NULL
);
CREATE UNLOGGED TABLE node_tasks (
    id     uuid PRIMARY KEY,
    model  uuid NOT NULL REFERENCES node_models ON DELETE CASCADE,
    task   text NOT NULL,
    answer json
);

COMMENT ON TABLE site IS 'plaza: backed up';
COMMENT ON TABLE reactor_progress IS 'plaza: backed up';
COMMENT ON TABLE reactor_work IS 'plaza: backed up';
COMMENT ON TABLE projection_generations IS 'plaza: emptied by a restore';
COMMENT ON TABLE leases IS 'plaza: left alone';
COMMENT ON TABLE job_faults IS 'plaza: left alone';
COMMENT ON TABLE node_models IS 'plaza: left alone';
COMMENT ON TABLE node_tasks IS 'plaza: left alone';

-- The latest request to rebuild each read model. A worker carries out the requests that have not ended.
CREATE TABLE rebuild_requests (
    name     text        PRIMARY KEY,
    id       uuid        NOT NULL,
    asked_at timestamptz NOT NULL,
    ended_at timestamptz,
    error    text
);
COMMENT ON TABLE rebuild_requests IS 'plaza: emptied by a restore';
