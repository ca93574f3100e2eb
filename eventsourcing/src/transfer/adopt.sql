-- Sets the table of postgres-es aside, and opens a cursor on its events in the order that they get in the log.
SET LOCAL lock_timeout = '30s';
ALTER TABLE events RENAME TO events_of_postgres_es;
ALTER INDEX IF EXISTS events_pkey RENAME TO events_of_postgres_es_pkey;

-- A row may be stored before an earlier event of its aggregate. The row is then ordered directly after that event.
DECLARE original_events NO SCROLL CURSOR FOR
SELECT aggregate_type, aggregate_id, sequence, event_type, event_version, payload::json, metadata::json,
       date_trunc('milliseconds', now()) AS recorded_at
FROM events_of_postgres_es
ORDER BY max(ctid) OVER (PARTITION BY aggregate_type, aggregate_id ORDER BY sequence), sequence;
