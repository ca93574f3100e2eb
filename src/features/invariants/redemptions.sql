-- No more of an order's units are redeemed or returned than it has. A code is redeemed only while its order is paid
-- and the whole price is not being refunded. An order counts as refunded exactly when its whole price has been
-- returned, and a unit that was used does not return to the stock. Voiding an order, or marking it as a test, ends the
-- order.
WITH steps AS (
    SELECT aggregate_id, position, event_type, fields.*,
           coalesce(refund->>'payment_id' = max(payment_id) FILTER (WHERE event_type = 'OrderPaid') OVER whole, false) AS is_of_price,
           lag(event_type) OVER (PARTITION BY aggregate_id, refund->>'id' ORDER BY position) AS last_of_refund
    FROM events, json_to_record(payload)
        AS fields (payment_id text, amount bigint, refund json, was_confirmed boolean, returns_unit boolean, quantity bigint, units bigint)
    WHERE event_type IN ('OrderPaid', 'OrderRefundRequested', 'OrderRefundConfirmed', 'OrderRefundFailed', 'OrderRefunded',
                         'OrderRedeemed', 'OrderRedemptionUndone', 'OrderRefundResubmitted', 'OrderVoided', 'OrderMarkedAsTest',
                         'OrderUnitsReturned')
      AND position <= $1
    WINDOW whole AS (PARTITION BY aggregate_id)
), running AS (
    SELECT *, bool_or(event_type = 'OrderPaid') OVER so_far AS is_paid,
           bool_or(event_type = 'OrderMarkedAsTest') OVER so_far AS is_test,
           count(*) FILTER (WHERE event_type IN ('OrderRefunded', 'OrderVoided')) OVER so_far AS endings,
           count(*) FILTER (WHERE event_type IN ('OrderRefunded', 'OrderVoided')) OVER (PARTITION BY aggregate_id) AS all_endings,
           sum(CASE event_type WHEN 'OrderRedeemed' THEN 1 WHEN 'OrderRedemptionUndone' THEN -1 ELSE 0 END * coalesce(units, 1)) OVER so_far AS uses,
           coalesce(quantity, 1) - coalesce(sum(units) FILTER (WHERE event_type = 'OrderUnitsReturned') OVER so_far, 0) AS kept,
           coalesce(sum((refund->>'amount')::bigint * CASE event_type WHEN 'OrderRefundRequested' THEN 1 WHEN 'OrderRefundFailed' THEN -1
                        WHEN 'OrderRefundResubmitted' THEN (last_of_refund = 'OrderRefundFailed')::integer END)
                    FILTER (WHERE is_of_price) OVER so_far, 0) AS promised,
           coalesce(sum((refund->>'amount')::bigint * CASE WHEN event_type = 'OrderRefundConfirmed' THEN 1 WHEN was_confirmed THEN -1 END)
                    FILTER (WHERE is_of_price) OVER so_far, 0) AS returned
    FROM steps WINDOW so_far AS (PARTITION BY aggregate_id ORDER BY position)
), judged AS (
    SELECT position, aggregate_id, CASE
        WHEN uses NOT BETWEEN 0 AND kept THEN format('is in use %s times', uses)
        WHEN event_type = 'OrderRedeemed' AND (NOT is_paid OR endings > 0 OR amount > 0 AND promised >= amount)
        THEN 'is redeemed, though it is unpaid or refunded'
        WHEN event_type = 'OrderRefunded' AND (NOT is_paid OR endings > 1 OR returned <> amount)
        THEN format('ends as refunded for time %s, with %s of %s returned', endings, returned, amount)
        WHEN event_type = 'OrderVoided' AND (NOT is_paid OR endings > 1 OR uses >= kept)
        THEN 'is voided, though it is unpaid, used or ended'
        WHEN is_test AND event_type <> 'OrderMarkedAsTest' THEN 'goes on after it was marked as a test'
        WHEN returns_unit AND units IS NULL AND uses >= kept AND NOT is_test THEN 'returns a unit that was used'
        WHEN is_of_price AND returned = amount AND all_endings = 0 THEN 'has all of its price back, and its code still works'
    END AS fault
    FROM running
)
SELECT format('at position %s, order %s %s', position, aggregate_id, fault) FROM judged WHERE fault IS NOT NULL
