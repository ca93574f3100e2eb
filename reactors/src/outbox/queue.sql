-- Puts into the outbox the notifications after position $1 and up to $2 that their users want by mail, and that are newer
-- than $3. It does nothing if another worker has done so.
WITH moved AS (
    UPDATE mail_progress SET position = $2 WHERE position = $1 RETURNING position
), topics (type, topic) AS (
    VALUES ('order_paid', 'receipts'), ('order_refunded', 'refunds'), ('refund_failed', 'refunds'),
           ('order_voided', 'refunds'), ('order_lapsing_soon', 'reminders'), ('starting_soon', 'reminders'),
           ('moved_up', 'slots'), ('order_won', 'slots')
)
INSERT INTO outbox (user_id, kind, address, position)
SELECT user_id, topic, email, position
FROM notifications JOIN topics ON type = fact->>'type' JOIN accounts ON id = user_id
WHERE position > $1 AND position <= $2 AND notifications.created_at > $3 AND topic = ANY (mail_topics)
  AND email IS NOT NULL AND EXISTS (TABLE moved)
