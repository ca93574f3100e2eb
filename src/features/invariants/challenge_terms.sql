-- Slots and points were given under the terms that the challenge had at that time. A cancelled challenge has taken back
-- all its awards.
, versions AS (
    SELECT aggregate_id AS challenge, position, event_type, payload->'terms' AS terms,
           NULL::timestamptz AS at, NULL::bigint AS points, 0 AS awards
    FROM events WHERE aggregate_type = 'challenge' AND position <= $1
    UNION ALL
    SELECT challenge, position, event_type, NULL, at, points,
           CASE event_type WHEN 'PointsAwarded' THEN 1 WHEN 'PointsTakenBack' THEN -cardinality(user_ids) ELSE 0 END
    FROM participation
), numbered AS (
    SELECT *, count(terms) OVER so_far AS version, bool_or(event_type = 'ChallengeCancelled') OVER so_far AS is_cancelled,
           sum(awards) OVER (PARTITION BY challenge) AS standing
    FROM versions WINDOW so_far AS (PARTITION BY challenge ORDER BY position)
), dated AS (
    SELECT *, first_value(terms) OVER (PARTITION BY challenge, version ORDER BY position) AS then_ FROM numbered
), judged AS (
    SELECT position, challenge, CASE
        WHEN then_ IS NULL THEN 'does not exist'
        WHEN event_type = 'ChallengeCancelled' AND standing <> 0 THEN format('is cancelled, and %s awards stand', standing)
        WHEN event_type NOT IN ('ParticipantJoined', 'ParticipantWaitlisted', 'ParticipantsMovedUp', 'PointsAwarded') THEN NULL
        WHEN is_cancelled THEN format('is cancelled, and has a %s', event_type)
        WHEN event_type <> 'PointsAwarded' THEN CASE
            WHEN at >= coalesce(then_->>'signup_closes_at', then_->>'ends_at')::timestamptz
            THEN format('has a %s after sign-up has closed', event_type)
        END
        WHEN at < (then_->>'starts_at')::timestamptz THEN 'awards points before its start'
        WHEN points <> (then_->>'points')::bigint THEN format('awards %s points instead of %s', points, then_->>'points')
    END AS fault
    FROM dated
)
SELECT format('at position %s, challenge %s %s', position, challenge, fault) FROM judged WHERE fault IS NOT NULL
