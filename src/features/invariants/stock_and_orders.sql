-- An order that takes stock changes in the same commit as the stock. Placing the order reserves one unit, and ending
-- the order in a way that returns its unit releases that unit.
WITH moves AS (
    SELECT order_id, aggregate_id::uuid AS voucher_id, user_id, commit_id, position,
           event_type = 'StockReserved' AS takes, true AS is_stock, true AS counted
    FROM events, json_to_record(payload) AS fields (order_id uuid, user_id uuid)
    WHERE event_type IN ('StockReserved', 'StockReleased') AND position <= $1
    UNION ALL
    SELECT aggregate_id::uuid, voucher_id, user_id, commit_id, position,
           event_type = 'OrderPlaced', false, bool_or(counted) OVER (PARTITION BY aggregate_id)
    FROM events, json_to_record(payload) AS fields (voucher_id uuid, user_id uuid, counted boolean, returns_unit boolean)
    WHERE aggregate_type = 'order' AND (event_type IN ('OrderPlaced', 'OrderCancelled', 'OrderExpired') OR returns_unit)
      AND position <= $1
), pairs AS (
    SELECT order_id, voucher_id, takes, min(position) AS position,
           count(*) FILTER (WHERE is_stock) AS units, count(*) FILTER (WHERE NOT is_stock) AS orders
    FROM moves WHERE counted GROUP BY order_id, voucher_id, user_id, commit_id, takes
)
SELECT format('at position %s, order %s is %s %s times, while stock %s %s %s units for it', position, order_id,
              CASE WHEN takes THEN 'placed' ELSE 'ended' END, orders,
              voucher_id, CASE WHEN takes THEN 'reserves' ELSE 'releases' END, units)
FROM pairs WHERE units <> 1 OR orders <> 1
