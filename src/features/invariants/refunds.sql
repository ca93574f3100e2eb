-- A refund's amount is at least 1 and never changes. A refund is requested once, and is then confirmed, failed, or
-- confirmed and then failed. Before that outcome the refund may be resubmitted, even after it was discarded.
SELECT format('order %s has the refund %s, which went: %s', aggregate_id, refund->>'id',
              string_agg(concat_ws(' ', step, refund->>'amount'), ', ' ORDER BY position))
FROM events, json_to_record(payload) AS fields (refund jsonb, was_confirmed boolean, discarded boolean),
     concat(lower(substr(event_type, 12)), CASE WHEN was_confirmed THEN ' later' WHEN discarded THEN ' unanswered' END) AS step
WHERE event_type IN ('OrderRefundRequested', 'OrderRefundResubmitted', 'OrderRefundConfirmed', 'OrderRefundFailed') AND position <= $1
GROUP BY aggregate_id, refund->>'id'
HAVING count(DISTINCT refund) > 1 OR min((refund->>'amount')::bigint) < 1 OR string_agg(step, ',' ORDER BY position)
    !~ '^requested((,failed unanswered)?,resubmitted)*(,confirmed(,failed later)?|,failed( unanswered)?)?$'
