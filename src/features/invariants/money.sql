-- Each payment arrived at most once. Its refunds never exceeded the amount that arrived, and a refund was requested for
-- the whole of any surplus.
WITH moves AS (
    SELECT aggregate_id, position, event_type, amount AS price,
           coalesce(payment_id, refund->>'payment_id') AS payment_id,
           CASE event_type WHEN 'OrderPaid' THEN amount WHEN 'OrderSurplusReceived' THEN (received->>'amount')::bigint END AS came,
           coalesce(received->>'currency', refund->>'currency', currency) AS currency, (refund->>'amount')::bigint AS refund,
           CASE WHEN event_type = 'OrderRefundConfirmed' THEN 1 WHEN was_confirmed THEN -1 END AS direction
    FROM events, json_to_record(payload)
        AS fields (payment_id text, amount bigint, currency text, received json, refund json, was_confirmed boolean)
    WHERE event_type IN ('OrderPaymentStarted', 'OrderPaid', 'OrderSurplusReceived', 'OrderRefundRequested',
                         'OrderRefundConfirmed', 'OrderRefundFailed')
      AND position <= $1
), running AS (
    SELECT *, sum(coalesce(came, 0) - coalesce(refund * direction, 0)) OVER payment AS held,
           bool_or(event_type = 'OrderSurplusReceived') OVER payment AS is_surplus
    FROM moves WINDOW payment AS (PARTITION BY aggregate_id, payment_id ORDER BY position)
), payments AS (
    SELECT aggregate_id, payment_id, max(price) AS price, sum(came) AS came, min(held) AS least_held,
           count(*) FILTER (WHERE event_type = 'OrderPaymentStarted') AS starts, count(came) AS arrivals,
           min(currency) FILTER (WHERE event_type <> 'OrderPaymentStarted') AS currency,
           max(currency) FILTER (WHERE event_type <> 'OrderPaymentStarted') AS other_currency,
           bool_or(is_surplus) AS is_surplus, coalesce(sum(refund) FILTER (WHERE event_type = 'OrderRefundRequested'), 0) AS asked
    FROM running GROUP BY 1, 2
), judged AS (
    SELECT *, CASE
        WHEN payment_id IS NULL THEN CASE WHEN price > 0 THEN format('is paid without a payment, though it costs %s', price) END
        WHEN starts <> 1 THEN format('has the payment %s, which was started %s times', payment_id, starts)
        WHEN arrivals > 1 THEN format('received the payment %s %s times', payment_id, arrivals)
        WHEN currency <> other_currency THEN format('has the payment %s in both %s and %s', payment_id, currency, other_currency)
        WHEN is_surplus AND asked < came THEN
            format('could not take %s %s of the payment %s, and asked to refund %s', came, currency, payment_id, asked)
        WHEN least_held < 0 THEN format('refunded %s %s more than the payment %s brought', -least_held, currency, payment_id)
    END AS fault
    FROM payments
)
SELECT format('order %s %s', aggregate_id, fault) FROM judged WHERE fault IS NOT NULL
