-- For each like, follow and block, starting and ending alternate. No follow existed between two users while there was a
-- block between them.
WITH moves AS (
    SELECT aggregate_id, position, event_type, event_type IN ('FollowStarted', 'FollowEnded') AS is_follow,
           coalesce(payload->>'follower_id', payload->>'blocker_id') AS who,
           CASE WHEN event_type IN ('LikeGiven', 'FollowStarted', 'BlockStarted') THEN 1 ELSE -1 END AS step
    FROM events WHERE aggregate_type IN ('like', 'follow') AND position <= $1
), running AS (
    SELECT *, sum(step) OVER (PARTITION BY aggregate_id, is_follow, who ORDER BY position) AS held,
           sum(step) FILTER (WHERE is_follow) OVER so_far AS follows, sum(step) FILTER (WHERE NOT is_follow) OVER so_far AS blocks
    FROM moves WINDOW so_far AS (PARTITION BY aggregate_id ORDER BY position)
)
SELECT format('at position %s, %s of %s %s', position, event_type, aggregate_id,
              CASE WHEN held IN (0, 1) THEN 'leaves a follow beside a block' ELSE 'comes out of turn' END)
FROM running WHERE held NOT IN (0, 1) OR (follows > 0 AND blocks > 0)
