-- Each aggregate's events are numbered from 1, in the order of the log.
SELECT format('%s %s has sequence %s at position %s, where %s is due', aggregate_type, aggregate_id, sequence, position, due)
FROM (
    SELECT aggregate_type, aggregate_id, sequence, position,
           coalesce(lag(sequence) OVER (PARTITION BY aggregate_type, aggregate_id ORDER BY position), 0) + 1 AS due
    FROM events WHERE position <= $1
) numbered
WHERE sequence <> due
