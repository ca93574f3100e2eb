-- An order is placed exactly once, by its first event. At most one event pays, cancels or expires the order. All its
-- events describe the same purchase.
WITH orders AS (
    SELECT aggregate_id,
           every((event_type = 'OrderPlaced') = (sequence = 1)) AS is_placed,
           count(*) FILTER (WHERE event_type IN ('OrderPaid', 'OrderCancelled', 'OrderExpired')) AS endings,
           min(purchase::text) AS one, max(purchase::text) AS other
    FROM events,
         json_to_record(payload) AS purchase (user_id text, voucher_id text, place_id text, amount text, currency text, quantity text)
    WHERE aggregate_type = 'order' AND position <= $1
    GROUP BY aggregate_id
)
SELECT format('order %s %s', aggregate_id, CASE
    WHEN NOT is_placed THEN 'is not placed first and once'
    WHEN endings > 1 THEN format('is paid, cancelled or expired %s times', endings)
    ELSE format('has events of two purchases: %s and %s', one, other)
END)
FROM orders WHERE NOT is_placed OR endings > 1 OR one <> other
