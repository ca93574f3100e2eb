-- Each move follows from the user's last. So a slot and an award are each held once, and what is taken back was given.
, paired AS (
    SELECT *, coalesce(lag(move) OVER own, 'has no part') AS before, lag((points, day)) OVER own AS given
    FROM moves WINDOW own AS (PARTITION BY challenge, user_id ORDER BY position, ordinal)
)
SELECT format('at position %s, user %s, who %s in challenge %s, %s', position, user_id, before, challenge,
              concat_ws(' ', move, points || ' points of ' || day))
FROM paired
WHERE NOT CASE
    WHEN move IN ('joins', 'waits') THEN before IN ('has no part', 'leaves', 'stops waiting')
    WHEN move IN ('moves up', 'stops waiting') THEN before = 'waits'
    WHEN move IN ('leaves', 'wins') THEN before IN ('joins', 'moves up', 'loses')
    ELSE before = 'wins' AND given = (points, day)
END
