-- Inserts accounts, each with a session. If any phone or username is taken, it inserts no session, which fails the commit.
-- It runs while the log is locked, so no look-alike of a username can be inserted at the same time.
WITH new AS (
    SELECT * FROM jsonb_to_recordset($1) AS new (
        id uuid, role text, phone text, username text, username_skeleton text, password_hash text, name text,
        created_at timestamptz, token_hash text, expires_at timestamptz
    )
), opened AS (
    INSERT INTO accounts (id, role, phone, username, username_skeleton, password_hash, name, created_at)
    SELECT id, role, phone, username, username_skeleton, password_hash, name, created_at FROM new
    WHERE NOT EXISTS (
        SELECT FROM accounts other WHERE other.username IS NOT NULL AND other.username_skeleton = new.username_skeleton
    )
    ON CONFLICT DO NOTHING RETURNING id
)
INSERT INTO sessions
SELECT decode(token_hash, 'hex'), id, expires_at, created_at FROM new
WHERE (SELECT count(*) FROM opened) = jsonb_array_length($1)
