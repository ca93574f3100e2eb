SELECT id, number, reactor, position, work.aggregate_id, attempts, error, failed_at AS parked_at,
       coalesce(aggregate_type, '') AS aggregate_type, coalesce(event_type, '') AS event_type,
       (SELECT count(*) FROM reactor_work later
        WHERE (reactor, aggregate_id) = (work.reactor, work.aggregate_id) AND position > work.position) AS waiting_behind
FROM reactor_work work LEFT JOIN events USING (position)
WHERE due_at IS NULL AND number > $1
ORDER BY number
LIMIT $2
