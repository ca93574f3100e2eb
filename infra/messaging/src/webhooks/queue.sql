-- Queues the deliveries of the webhook $1 for its next $3 events, unless $4 deliveries are waiting already. $2 is the
-- current time.
WITH before AS MATERIALIZED (
    SELECT * FROM webhooks
    WHERE id = $1 AND position < log_head()
      AND (SELECT count(*) FROM webhook_deliveries WHERE webhook_id = $1 AND due_at IS NOT NULL) < $4
), moved AS (
    UPDATE webhooks SET position = least(before.position + $3, log_head())
    FROM before WHERE webhooks.id = $1 AND webhooks.position = before.position
    RETURNING before.position AS low, webhooks.position AS high, before.event_types, before.place_id
)
INSERT INTO webhook_deliveries (id, webhook_id, position, status, due_at, queued_at)
-- The id is a UUIDv7 with the event's time.
SELECT (lpad(to_hex((extract(epoch FROM recorded_at) * 1000)::bigint), 12, '0') || '7' || substr(gen_random_uuid()::text, 16))::uuid,
       $1, position, 'pending', $2, $2
FROM moved, events_between(low, high)
WHERE event_types && ARRAY['*', aggregate_type || '.*', aggregate_type || '.' || event_type]
  AND (place_id IS NULL OR place_id::text IN (aggregate_id, payload->>'place_id', payload->>'branch_id'))
ON CONFLICT DO NOTHING
