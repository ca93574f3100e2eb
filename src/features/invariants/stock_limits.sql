-- At no position were more units taken than the stock had at that time, and no buyer took a unit beyond the limit for
-- one user.
WITH moves AS (
    SELECT aggregate_id, position, fields.*,
           CASE event_type WHEN 'StockReserved' THEN 1 WHEN 'StockReleased' THEN -1 ELSE 0 END AS units
    FROM events, json_to_record(payload) AS fields (stock bigint, per_user_limit bigint, user_id uuid)
    WHERE aggregate_type = 'stock' AND position <= $1
), running AS (
    SELECT *, sum(units) OVER sale AS taken, count(per_user_limit) OVER sale AS quota_number,
           sum(units) OVER (PARTITION BY aggregate_id, user_id ORDER BY position) AS held
    FROM moves WINDOW sale AS (PARTITION BY aggregate_id ORDER BY position)
), limited AS (
    SELECT *, first_value(stock) OVER quota AS stock_then, first_value(per_user_limit) OVER quota AS limit_then
    FROM running WINDOW quota AS (PARTITION BY aggregate_id, quota_number ORDER BY position)
)
SELECT format('at position %s, stock %s %s', position, aggregate_id, CASE
    WHEN limit_then IS NULL THEN 'has not been opened'
    WHEN taken > stock_then THEN format('is oversold: %s of %s units are taken', taken, stock_then)
    ELSE format('has %s units with the buyer %s, who may hold %s', held, user_id, limit_then)
END)
FROM limited
WHERE limit_then IS NULL OR (units >= 0 AND taken > stock_then) OR (units > 0 AND held > limit_then) OR held < 0
