-- Selects the members of the board $1 within $3 ranks of the member $2. Every row also says how many members rank above
-- the first row.
WITH own AS MATERIALIZED (
    SELECT (SELECT count(*) FROM scores WHERE board = $1 AND (-score, since) < (-me.score, me.since)) AS ahead
    FROM scores me WHERE board = $1 AND id = $2
)
SELECT greatest(ahead - $3, 0), id, score
FROM own, LATERAL (
    SELECT * FROM scores WHERE board = $1
    ORDER BY -score, since OFFSET greatest(ahead - $3, 0) LIMIT least(ahead, $3) + 1 + $3
) near
ORDER BY -score, since
