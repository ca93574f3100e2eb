-- What each event of a participation does to each user that it names. The invariants of challenges are appended to this
-- query.
WITH participation AS (
    SELECT aggregate_id AS challenge, position, event_type, fields.*
    FROM events, json_to_record(payload) AS fields (
        user_id uuid, user_ids uuid[], slots bigint, joined_on date, points bigint, awarded_on date, at timestamptz, day date
    )
    WHERE aggregate_type = 'participation' AND position <= $1
), moves AS (
    SELECT challenge, position, ordinal, named AS user_id, points, coalesce(awarded_on, day) AS day, CASE event_type
        WHEN 'ParticipantJoined' THEN 'joins'
        WHEN 'ParticipantWaitlisted' THEN 'waits'
        WHEN 'ParticipantsMovedUp' THEN 'moves up'
        WHEN 'ParticipantLeft' THEN CASE WHEN joined_on IS NULL THEN 'stops waiting' ELSE 'leaves' END
        WHEN 'PointsAwarded' THEN 'wins'
        WHEN 'PointsTakenBack' THEN 'loses'
    END AS move
    FROM participation, unnest(coalesce(user_ids, ARRAY[user_id])) WITH ORDINALITY AS each (named, ordinal)
    WHERE named IS NOT NULL
)
