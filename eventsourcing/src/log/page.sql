-- JSON columns are not cast to text. Their binary form is their text already, and a cast would copy them.
-- The id is not cast to uuid, which the server does much more slowly than the client.
SELECT position, commit_id, recorded_at, aggregate_type,
       CASE WHEN wanted THEN aggregate_id END, sequence, event_type, event_version,
       CASE WHEN wanted THEN metadata END, CASE WHEN wanted THEN payload END
FROM events, LATERAL (SELECT coalesce(aggregate_type = ANY ($3::text[]), true)) AS filter (wanted)
WHERE position >= $1
ORDER BY position
LIMIT $2
