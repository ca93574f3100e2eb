-- Moves the reactor $1 from the checkpoint ($2, $3) to ($4, $5), and records the tasks in between. It does neither if
-- the reactor was at another checkpoint, or if the log no longer has the new checkpoint.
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
    -- A new task waits for the older tasks of its aggregate, so those become due now. The due time differs each time,
    -- which keeps a running task from postponing itself again.
    UPDATE reactor_work SET due_at = 'epoch'::timestamptz - $4 * interval '1 microsecond' FROM moved
    WHERE reactor = $1 AND aggregate_id = ANY ($7) AND error IS NULL
)
SELECT EXISTS (TABLE moved)
