-- Sets the `phone` or the `email` of the account `id`, unless another account has it, and queues a notice for each contact
-- that the account had. It runs while the log is locked, so no other account can take the contact at the same time.
WITH old AS (
    SELECT * FROM accounts WHERE id = ($1->>'id')::uuid AND NOT EXISTS (
        SELECT FROM accounts WHERE id <> ($1->>'id')::uuid AND (phone = $1->>'phone' OR email = $1->>'email')
    )
), told AS (
    INSERT INTO outbox (user_id, kind, address)
    SELECT id, 'contact_changed', address FROM old, unnest(ARRAY[phone, email]) address
    WHERE address IS NOT NULL
), unsent AS (
    DELETE FROM outbox WHERE user_id = (SELECT id FROM old) AND kind <> 'contact_changed'
      AND address = (SELECT CASE WHEN $1 ? 'phone' THEN phone ELSE email END FROM old)
)
UPDATE accounts
SET (phone, email) = (SELECT phone, email FROM jsonb_populate_record(accounts, $1)),
    mail_topics = CASE WHEN $1->'email' = 'null' THEN '{}' ELSE mail_topics END,
    credentials_version = credentials_version + 1, reset_hash = NULL
WHERE id = (SELECT id FROM old)
