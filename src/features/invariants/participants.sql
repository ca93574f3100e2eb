-- Each move of a user is one that their previous move allows. So a user holds at most one slot and one award, and only
-- an award that was given is taken back.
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
