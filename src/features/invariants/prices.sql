-- An order has the price that its voucher had at that position, for each of its units. It takes stock exactly if its
-- voucher counts stock.
WITH priced AS (
    SELECT aggregate_type, aggregate_id, position, counted,
           coalesce(voucher_id, aggregate_id) AS voucher_id,
           concat_ws(' ', trim_scale(amount / coalesce(quantity, 1)), currency, terms->'price'->>'amount', terms->'price'->>'currency') AS price
    FROM events,
         json_to_record(payload) AS fields (voucher_id text, amount numeric, quantity integer, currency text, terms json, counted boolean)
    WHERE event_type IN ('VoucherCreated', 'VoucherChanged', 'OrderPlaced') AND position <= $1
), numbered AS (
    SELECT *, count(*) FILTER (WHERE aggregate_type = 'voucher') OVER voucher AS terms_number,
           first_value(counted) OVER voucher AS voucher_counted
    FROM priced WINDOW voucher AS (PARTITION BY voucher_id ORDER BY position)
), offered AS (
    SELECT *, first_value(price) OVER (PARTITION BY voucher_id, terms_number ORDER BY position) AS asked FROM numbered
)
SELECT format('at position %s, order %s %s', position, aggregate_id, CASE
    WHEN terms_number = 0 THEN format('is of the voucher %s, which does not exist', voucher_id)
    WHEN price <> asked THEN format('costs %s, while its voucher costs %s', price, asked)
    ELSE 'and its voucher disagree on whether it takes a unit'
END)
FROM offered WHERE aggregate_type = 'order' AND (terms_number = 0 OR price <> asked OR counted <> voucher_counted)
