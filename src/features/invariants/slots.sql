-- At no position were more slots taken than the challenge had, and no one took a slot ahead of the waiting list.
, running AS (
    SELECT challenge, position, event_type, slots, count(slots) OVER so_far AS setting,
           sum(CASE event_type WHEN 'ParticipantJoined' THEN 1 WHEN 'ParticipantsMovedUp' THEN cardinality(user_ids)
                               WHEN 'ParticipantLeft' THEN -(joined_on IS NOT NULL)::integer ELSE 0 END) OVER so_far AS taken,
           sum(CASE event_type WHEN 'ParticipantWaitlisted' THEN 1 WHEN 'ParticipantsMovedUp' THEN -cardinality(user_ids)
                               WHEN 'ParticipantLeft' THEN -(joined_on IS NULL)::integer ELSE 0 END) OVER so_far AS waiting
    FROM participation WINDOW so_far AS (PARTITION BY challenge ORDER BY position)
), limited AS (
    SELECT *, coalesce(first_value(slots) OVER (PARTITION BY challenge, setting ORDER BY position), 0) AS slots_then
    FROM running
)
SELECT format('at position %s, challenge %s has %s of %s slots taken, and %s waiting', position, challenge, taken,
              slots_then, waiting)
FROM limited
WHERE taken > slots_then OR (event_type = 'ParticipantJoined' AND waiting > 0)
   OR (event_type = 'ParticipantWaitlisted' AND taken < slots_then)
