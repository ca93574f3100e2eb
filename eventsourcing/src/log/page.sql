-- JSON goes out as it is: its binary form is its text, and a cast would copy it.
SELECT position, commit_id, recorded_at, aggregate_type,
       CASE WHEN wanted THEN aggregate_id::uuid END, sequence, event_type, event_version,
       CASE WHEN wanted THEN metadata END, CASE WHEN wanted THEN payload END
FROM events, LATERAL (SELECT coalesce(aggregate_type = ANY ($3::text[]), true)) AS filter (wanted)
WHERE position >= $1
ORDER BY position
LIMIT $2
