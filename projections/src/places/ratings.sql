-- Sets the tallies of some places, and counts the stars of each person's latest review there.
UPDATE places
SET reviewers = rated.people, stars = rated.stars,
    changed = greatest(changed, rated.position), updated_at = greatest(updated_at, rated.at),
    rating_counts = (
        SELECT ARRAY[count(*) FILTER (WHERE rating = 1), count(*) FILTER (WHERE rating = 2), count(*) FILTER (WHERE rating = 3),
                     count(*) FILTER (WHERE rating = 4), count(*) FILTER (WHERE rating = 5)]
        FROM (SELECT DISTINCT ON (user_id) rating FROM ratings WHERE place_id = rated.id ORDER BY user_id DESC, post_id DESC) latest
    )
FROM unnest($1::uuid[], $2::bigint[], $3::timestamptz[], $4::bigint[], $5::bigint[]) AS rated (id, position, at, people, stars)
WHERE places.id = rated.id
