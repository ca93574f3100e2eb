-- Records attempts of the webhook $1 at the time $2. $7 is the end of a pause that the endpoint asked for, and $8 is
-- whether it answered 410 Gone, which disables the webhook. A webhook is also disabled if its endpoint accepted nothing
-- during all the days in which a delivery was retried.
WITH recorded AS (
    UPDATE webhook_deliveries
    SET status = attempt.status, due_at = attempt.due_at, failures = failures + 1,
        attempts = jsonb_path_query_array(jsonb_build_array(attempt.log) || attempts, '$[0 to 19]')
    FROM unnest($3::uuid[], $4::text[], $5::timestamptz[], $6::jsonb[]) AS attempt (id, status, due_at, log)
    WHERE webhook_deliveries.id = attempt.id
    RETURNING attempt.status, queued_at
)
UPDATE webhooks
SET succeeded_at = CASE WHEN 'delivered' = ANY ($4) THEN $2 ELSE succeeded_at END,
    quiet_until = greatest(quiet_until, $7),
    disabled = coalesce(disabled, CASE
        WHEN $8 THEN 'it answered 410'
        WHEN 'delivered' <> ALL ($4)
         AND EXISTS (SELECT FROM recorded WHERE status = 'failed' AND queued_at > coalesce(succeeded_at, 'epoch'))
        THEN 'it took nothing for three days'
    END)
WHERE id = $1
