-- Of the users $1, all follow the first. One in 200 follows 1,000 others, one in 20 follows 200, and the rest 20. The
-- earlier a user is in the list, the more often they are chosen. As `again` is set, no one is notified.
WITH users AS MATERIALIZED (
    SELECT id, number, CASE WHEN number % 200 = 0 THEN 1000 WHEN number % 20 = 1 THEN 200 ELSE 20 END AS follows
    FROM unnest($1::uuid[]) WITH ORDINALITY AS listed (id, number)
), chosen AS (
    SELECT number, 1 + floor(cardinality($1) * random() ^ 3)::bigint AS other FROM users, generate_series(1, follows)
    UNION
    SELECT number, 1 FROM users
), pairs AS (
    SELECT follower.id AS follower, followee.id AS followee, row_number() OVER (ORDER BY follower.id) AS number
    FROM chosen JOIN users follower USING (number) JOIN users followee ON followee.number = other
    WHERE other <> chosen.number
)
INSERT INTO events
SELECT 'follow', lpad(to_hex(number), 32, '0')::uuid, 1, 'FollowStarted', '1',
       json_build_object('type', 'FollowStarted', 'follower_id', follower, 'followee_id', followee, 'again', true),
       '{}', (SELECT max(position) FROM events) + number, md5('follow' || number / 100)::uuid, now()
FROM pairs ORDER BY number
