-- $1 has the tokens' hashes and $2 is now. A session that expires before $3 is extended to $4.
-- A suspended account has no role.
WITH found AS (
    SELECT session.*, account.*
    FROM unnest($1::bytea[]) AS asked (token_hash)
    -- The limit keeps this an index lookup for each token, whatever the planner believes of the table's size.
    CROSS JOIN LATERAL (SELECT * FROM sessions WHERE token_hash = asked.token_hash LIMIT 1) session
    CROSS JOIN LATERAL (
        SELECT CASE WHEN NOT suspended THEN role END AS role, phone IS NOT NULL AS has_phone,
               totp_secret IS NOT NULL AS has_totp
        FROM accounts WHERE id = session.user_id LIMIT 1
    ) account
    WHERE session.expires_at > $2
), extended AS (
    UPDATE sessions SET expires_at = $4
    WHERE token_hash = ANY (ARRAY(
        -- Two nodes may lock the same tokens in different orders. Locked rows are skipped, as one extension is enough.
        SELECT token_hash FROM sessions
        WHERE token_hash = ANY (ARRAY(SELECT token_hash FROM found WHERE expires_at < $3))
        FOR UPDATE SKIP LOCKED
    ))
)
SELECT token_hash, user_id, role, has_phone, has_totp, CASE WHEN expires_at < $3 THEN $4 ELSE expires_at END AS expires_at
FROM found
