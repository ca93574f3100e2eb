-- Applies a batch of changes. A change has a position only if it creates its challenge. Returns the number of rows
-- written.
WITH change (id, position, created_at, changed, updated_at, slots, joined, waiting, completed, scheduled, challenge,
             timed_at, cancelled) AS (
    SELECT * FROM unnest($1::uuid[], $2::bigint[], $3::timestamptz[], $4::bigint[], $5::timestamptz[], $6::bigint[],
                         $7::bigint[], $8::bigint[], $9::bigint[], $10::bigint[], $11::jsonb[], $12::timestamptz[],
                         $13::bigint[])
), whole AS (
    SELECT *, (challenge->>'place_id')::uuid AS place_id, (challenge->'terms'->>'starts_at')::timestamptz AS starts_at,
           (challenge->'terms'->>'ends_at')::timestamptz AS ends_at, challenge->'venue' AS venue
    FROM change
), created AS (
    INSERT INTO challenges
    SELECT id, position, created_at, changed, updated_at, coalesce(slots, 0), joined, waiting, completed, cancelled,
           scheduled, challenge, place_id, starts_at, ends_at, timed_at, venue
    FROM whole WHERE position IS NOT NULL RETURNING id
), changed AS (
    UPDATE challenges was
    SET changed = whole.changed, updated_at = whole.updated_at, slots = coalesce(whole.slots, was.slots),
        joined = was.joined + whole.joined, waiting = was.waiting + whole.waiting,
        completed = was.completed + whole.completed, cancelled = coalesce(whole.cancelled, was.cancelled),
        scheduled = coalesce(whole.scheduled, was.scheduled), challenge = coalesce(whole.challenge, was.challenge),
        starts_at = coalesce(whole.starts_at, was.starts_at), ends_at = coalesce(whole.ends_at, was.ends_at),
        timed_at = CASE WHEN whole.scheduled IS NULL THEN was.timed_at ELSE whole.timed_at END,
        venue = coalesce(whole.venue, was.venue)
    FROM whole
    WHERE was.id = whole.id AND was.id = ANY ($1) AND whole.position IS NULL
    RETURNING was.id
)
SELECT (SELECT count(*) FROM created) + (SELECT count(*) FROM changed)
