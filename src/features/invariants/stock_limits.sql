-- At no position were more units taken than the stock had at that time, and no buyer took a unit beyond the limit for
-- one user. Each round of a recurring sale counts by itself, and its date is later than that of the round before.
WITH moves AS (
    SELECT aggregate_id, position, fields.*,
           CASE WHEN event_type = 'StockReserved' THEN 1 WHEN event_type = 'StockReleased' AND of_past_round IS NULL THEN -1 ELSE 0 END
               * coalesce(quantity, 1) AS units,
           count(round) OVER sale AS round_number, count(per_user_limit) OVER sale AS quota_number,
           max(round) OVER (sale ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS last_round
    FROM events, json_to_record(payload)
        AS fields (stock bigint, per_user_limit bigint, user_id uuid, quantity bigint, of_past_round boolean, round date)
    WHERE aggregate_type = 'stock' AND starts_with(event_type, 'Stock') AND position <= $1
    WINDOW sale AS (PARTITION BY aggregate_id ORDER BY position)
), limited AS (
    SELECT *, sum(units) OVER (PARTITION BY aggregate_id, round_number ORDER BY position) AS taken,
           sum(units) OVER (PARTITION BY aggregate_id, round_number, user_id ORDER BY position) AS held,
           first_value(stock) OVER quota AS stock_then, first_value(per_user_limit) OVER quota AS limit_then
    FROM moves WINDOW quota AS (PARTITION BY aggregate_id, quota_number ORDER BY position)
)
SELECT format('at position %s, stock %s %s', position, aggregate_id, CASE
    WHEN limit_then IS NULL THEN 'has not been opened'
    WHEN round <= last_round THEN format('begins the round of %s after that of %s', round, last_round)
    WHEN taken > stock_then THEN format('is oversold: %s of %s units are taken', taken, stock_then)
    ELSE format('has %s units with the buyer %s, who may hold %s', held, user_id, limit_then)
END)
FROM limited
WHERE limit_then IS NULL OR round <= last_round OR (units >= 0 AND taken > stock_then) OR (units > 0 AND held > limit_then)
   OR held < 0
