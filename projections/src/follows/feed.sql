-- Selects the $3 newest posts before the position $2, by the reader $1 and by the people whom the reader follows. Only
-- the $3 authors who posted most recently can have a post in the result. No post in the result is older than the oldest
-- of those authors' latest posts.
WITH latest AS (
    SELECT author_id, position
    FROM (SELECT other_id FROM follows WHERE user_id = $1 UNION ALL SELECT $1) followed, LATERAL (
        SELECT author_id, position FROM posts WHERE author_id = other_id AND shown AND parent_id IS NULL AND position < $2
        ORDER BY position DESC LIMIT 1
    ) last
    ORDER BY position DESC LIMIT $3
), page AS (
    SELECT found.* FROM latest, LATERAL (
        SELECT id, position FROM posts
        WHERE author_id = latest.author_id AND shown AND parent_id IS NULL AND position < $2
          AND position >= (SELECT CASE WHEN count(*) = $3 THEN min(position) ELSE 0 END FROM latest)
        ORDER BY position DESC LIMIT $3
    ) found
    ORDER BY found.position DESC LIMIT $3
)
SELECT *, (SELECT true FROM likes WHERE user_id = $1 AND other_id = id) IS NOT NULL AS liked
FROM page ORDER BY position DESC
