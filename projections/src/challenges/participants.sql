-- Applies a batch of changes. A change has a position only if its user signed up. It has no status if the user left the
-- challenge.
WITH change (user_id, challenge_id, position, signed_up_at, status, completed) AS (
    SELECT * FROM unnest($1::uuid[], $2::uuid[], $3::bigint[], $4::timestamptz[], $5::text[], $6::boolean[])
), gone AS (
    DELETE FROM participants
    WHERE (user_id, challenge_id) IN (SELECT user_id, challenge_id FROM change WHERE status IS NULL)
), changed AS (
    UPDATE participants SET status = change.status, completed = change.completed
    FROM change
    WHERE (participants.user_id, participants.challenge_id) = (change.user_id, change.challenge_id)
      AND change.status IS NOT NULL AND change.position IS NULL
)
INSERT INTO participants SELECT * FROM change WHERE status IS NOT NULL AND position IS NOT NULL
ON CONFLICT (user_id, challenge_id) DO UPDATE
SET position = excluded.position, signed_up_at = excluded.signed_up_at, status = excluded.status,
    completed = excluded.completed
