-- An order that takes stock changes in the same commit as the stock. Placing the order reserves its units, and each event
-- that gives units back releases them. No order releases more than it has reserved.
WITH moves AS (
    SELECT order_id, aggregate_id::uuid AS voucher_id, user_id, commit_id, position,
           event_type = 'StockReserved' AS takes, true AS is_stock, true AS counted, coalesce(quantity, 1) AS units
    FROM events, json_to_record(payload) AS fields (order_id uuid, user_id uuid, quantity bigint)
    WHERE event_type IN ('StockReserved', 'StockReleased') AND position <= $1
    UNION ALL
    -- An event that ends a paid order does not say how many units were left, so its number is NULL.
    SELECT aggregate_id::uuid, voucher_id, user_id, commit_id, position,
           event_type = 'OrderPlaced', false, bool_or(counted) OVER (PARTITION BY aggregate_id),
           CASE WHEN returns_unit IS NULL THEN coalesce(quantity, 1) ELSE units END
    FROM events, json_to_record(payload)
        AS fields (voucher_id uuid, user_id uuid, counted boolean, returns_unit boolean, quantity bigint, units bigint)
    WHERE aggregate_type = 'order' AND (event_type IN ('OrderPlaced', 'OrderCancelled', 'OrderExpired') OR returns_unit)
      AND position <= $1
), pairs AS (
    SELECT order_id, voucher_id, takes, min(position) AS position,
           count(*) FILTER (WHERE is_stock) AS changes, count(*) FILTER (WHERE NOT is_stock) AS orders,
           coalesce(sum(units) FILTER (WHERE is_stock), 0) AS units,
           CASE WHEN every(units IS NOT NULL) THEN sum(units) FILTER (WHERE NOT is_stock) END AS wanted
    FROM moves WHERE counted GROUP BY order_id, voucher_id, user_id, commit_id, takes
), running AS (
    SELECT *, sum(CASE WHEN takes THEN units ELSE -units END) OVER (PARTITION BY order_id ORDER BY position) AS held FROM pairs
)
SELECT format('at position %s, order %s is %s %s times, while stock %s %s %s units for it', position, order_id,
              CASE WHEN takes THEN 'placed' ELSE 'ended' END, orders,
              voucher_id, CASE WHEN takes THEN 'reserves' ELSE 'releases' END, units)
FROM running WHERE changes <> orders OR (takes AND orders > 1) OR units <> wanted OR held < 0
