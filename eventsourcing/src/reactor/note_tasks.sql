-- Moves the reactor $1 from the checkpoint ($2, $3) to ($4, $5), and notes the work in between. Does neither if it
-- was elsewhere, or if the log no longer has the new checkpoint.
WITH moved AS (
    UPDATE reactor_progress SET position = $4, commit_id = $5, saved_at = now()
    WHERE name = $1 AND position = $2 AND commit_id = $3
      AND EXISTS (SELECT FROM events WHERE position = $4 AND commit_id = $5)
    RETURNING name
), noted AS (
    INSERT INTO reactor_work (reactor, id, aggregate_id, position)
    SELECT * FROM moved, unnest($6::uuid[], $7::uuid[], $8::bigint[])
    ON CONFLICT DO NOTHING
), woken AS (
    -- New work waits for its aggregate's older work, so that must not sleep on. The time is new each time, which
    -- keeps work that is under way from going back to sleep.
    UPDATE reactor_work SET due_at = 'epoch'::timestamptz - $4 * interval '1 microsecond' FROM moved
    WHERE reactor = $1 AND aggregate_id = ANY ($7) AND error IS NULL
)
SELECT EXISTS (TABLE moved)
