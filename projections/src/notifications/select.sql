-- A notification about an order has the title that its voucher had when the order was placed.
SELECT notifications.*, starts_at, coalesce(subject.title, (
    SELECT title FROM notification_voucher_titles
    WHERE voucher_id = subject_id AND position < (
        SELECT position FROM events_of_aggregate('order', (fact->>'order_id')::uuid) WHERE sequence = 1
    )
    ORDER BY position DESC LIMIT 1
), '') AS title, (
    SELECT (payload->>'valid_from')::timestamptz FROM events_of_aggregate('order', (fact->>'order_id')::uuid)
    WHERE sequence = 1 AND fact->>'type' = 'order_paid'
) AS valid_from
FROM notifications LEFT JOIN notification_subjects subject ON id = subject_id
