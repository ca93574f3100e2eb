-- No one posted, liked, followed or was followed after their account was deleted.
SELECT format('at position %s, %s has the user %s, who had left', act.position, act.event_type, erased.aggregate_id)
FROM events act
CROSS JOIN LATERAL (
    VALUES (act.payload->>CASE act.event_type WHEN 'PostPublished' THEN 'author_id' ELSE 'user_id' END),
           (act.payload->>'follower_id'), (act.payload->>'followee_id')
) person (id)
JOIN events erased ON erased.aggregate_type = 'account' AND erased.event_type = 'AccountErased' AND erased.aggregate_id = person.id
WHERE act.event_type IN ('PostPublished', 'LikeGiven', 'FollowStarted') AND act.position BETWEEN erased.position AND $1
