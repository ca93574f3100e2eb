-- No one moved up from the waiting list while someone who had joined the list earlier was still waiting.
, stays AS (
    SELECT *, lead(move) OVER own AS ending, lead(ARRAY[position, ordinal]) OVER own AS ended
    FROM moves WINDOW own AS (PARTITION BY challenge, user_id ORDER BY position, ordinal)
), queued AS (
    SELECT *, max(coalesce(ended, ARRAY[$1 + 1]))
                  OVER (PARTITION BY challenge ORDER BY position ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS earlier
    FROM stays WHERE move = 'waits'
)
SELECT format('at position %s, user %s moves up out of turn in challenge %s', ended[1], user_id, challenge)
FROM queued WHERE ending = 'moves up' AND earlier > ended
