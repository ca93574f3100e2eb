-- Returns the sessions that changed after the time $1, and whether the log still contains the checkpoint ($2, $3).
SELECT now(), restored_at,
       coalesce(head.position, 0) AS position, coalesce(head.commit_id, $3) AS commit_id,
       $2 = 0::bigint OR EXISTS (SELECT FROM event_at($2) WHERE commit_id = $3) AS same_history,
       ARRAY(SELECT token_hash FROM session_changes WHERE changed_at > $1) AS changed
FROM site LEFT JOIN event_at(log_head()) head ON true
