-- Each place's last tally equals the sum of each person's latest review, among the posts that are shown and not
-- excluded.
WITH posts AS (
    SELECT aggregate_id AS id, (array_agg(payload ORDER BY position))[1] AS post,
           (array_agg(payload->>'place_id' ORDER BY position DESC) FILTER (WHERE payload->>'place_id' IS NOT NULL))[1] AS place,
           (array_agg(event_type = 'PostPublished' OR payload->>'shown' = 'true' ORDER BY position DESC)
               FILTER (WHERE event_type <> 'PostMoved'))[1] AS is_shown
    FROM events WHERE aggregate_type = 'post' AND position <= $1 GROUP BY aggregate_id
), latest AS (
    SELECT DISTINCT ON (place, post->>'author_id') place, (post->>'rating')::bigint AS rating
    FROM posts WHERE is_shown AND post->>'rating' IS NOT NULL AND NOT EXISTS (
        SELECT FROM events
        WHERE aggregate_type = 'reviews' AND event_type = 'ReviewExcluded' AND payload->>'post_id' = id AND position <= $1
    )
    ORDER BY place, post->>'author_id', id DESC
), told AS (
    SELECT DISTINCT ON (aggregate_id) aggregate_id AS place,
           (payload->'tally'->>'people')::bigint AS people, (payload->'tally'->>'stars')::bigint AS stars
    FROM events WHERE aggregate_type = 'reviews' AND position <= $1 ORDER BY aggregate_id, position DESC
)
SELECT format('place %s has a tally of %s stars from %s people, and its posts give %s from %s', place,
              coalesce(told.stars, 0), coalesce(told.people, 0), coalesce(counted.stars, 0), coalesce(counted.people, 0))
FROM told FULL JOIN (SELECT place, count(*) AS people, sum(rating) AS stars FROM latest GROUP BY place) counted USING (place)
WHERE (coalesce(told.people, 0), coalesce(told.stars, 0)) <> (coalesce(counted.people, 0), coalesce(counted.stars, 0))
