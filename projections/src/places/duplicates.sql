-- Selects $4 pairs of places with the same name that are at most $1 metres apart, after the pair of positions $2 and $3.
-- Over such distances the Earth is flat enough, and a degree of latitude has 111,195 metres.
SELECT first.id AS first_id, second.id AS second_id, first.position AS first_position, second.position AS second_position,
       round(distance_m) AS distance_m
FROM places first
JOIN places second ON second.name_key = first.name_key AND second.position > first.position
                  AND second.lat BETWEEN first.lat - $1 / 111195 AND first.lat + $1 / 111195,
     LATERAL (SELECT 111195 * sqrt((second.lat - first.lat) ^ 2 + ((second.lon - first.lon) * cosd(first.lat)) ^ 2) AS distance_m) apart
WHERE first.details IS NOT NULL AND first.position >= $2 AND (first.position, second.position) > ($2, $3) AND distance_m <= $1
ORDER BY first.position, second.position LIMIT $4
