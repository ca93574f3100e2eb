-- Sets `lapses_at` anew for the orders of those vouchers in $1 whose validity has changed at the position $2 or later.
WITH terms AS (
    SELECT voucher_id, position, (terms->>'valid_until')::timestamptz AS valid_until,
           terms->'valid_until' IS DISTINCT FROM lag(terms->'valid_until', 1, terms->'valid_until') OVER history AS has_moved
    FROM order_terms WHERE voucher_id = ANY ($1)
    WINDOW history AS (PARTITION BY voucher_id ORDER BY position)
), moved AS (
    SELECT voucher_id, (array_agg(valid_until ORDER BY position DESC))[1] AS valid_until
    FROM terms WHERE position >= $2 GROUP BY voucher_id HAVING bool_or(has_moved)
)
UPDATE orders
SET lapses_at = CASE WHEN moved.valid_until IS NOT NULL
                     THEN greatest(moved.valid_until, (rights->>'valid_until')::timestamptz) END
FROM moved WHERE orders.voucher_id = moved.voucher_id AND rights->>'valid_until' IS NOT NULL
