-- Only a payment to a merchant's own account is split. Each split is requested once and ends at most once. The site
-- never gives back more than it took, and never holds more than the commission on the order's whole price.
WITH steps AS (
    SELECT aggregate_id, position, event_type, payload->'split'->>'id' AS id, payload->'split'->>'payment_id' AS payment_id,
           CASE WHEN event_type <> 'OrderSplitMade' THEN 0 WHEN payload->'split'->>'kind' = 'reversal' THEN -1 ELSE 1 END
               * (payload->'split'->>'amount')::bigint AS moved
    FROM events_of_type('order')
    WHERE event_type IN ('OrderSplitRequested', 'OrderSplitMade', 'OrderSplitFailed') AND position <= $1
), running AS (
    SELECT *, sum(moved) OVER (PARTITION BY aggregate_id ORDER BY position) AS held,
           string_agg(substr(event_type, 11), ',') OVER (PARTITION BY aggregate_id, id ORDER BY position) AS course
    FROM steps
), judged AS (
    SELECT aggregate_id, CASE
        WHEN course !~ '^Requested(,Made|,Failed)?$' THEN format('has the split %s, which went: %s', id, course)
        WHEN held < 0 THEN format('gave back %s more than its splits took', -held)
        WHEN held > commission THEN format('split off %s, though its commission is at most %s', held, commission)
        WHEN NOT has_account THEN format('has the split %s of a payment to the site''s own account', id)
    END AS fault
    FROM running, LATERAL (
        SELECT max((payload->>'amount')::bigint * coalesce((payload->>'commission_bps')::bigint, 0) / 10000) AS commission,
               coalesce(bool_or(payload->>'account' IS NOT NULL AND payload->>'payment_id' = running.payment_id), false)
                   AS has_account
        FROM events WHERE aggregate_type = 'order' AND events.aggregate_id = running.aggregate_id
    ) terms
)
SELECT DISTINCT format('order %s %s', aggregate_id, fault) FROM judged WHERE fault IS NOT NULL
