-- Inserts accounts, each with a session. If any phone or username is taken, it inserts no session, which fails the commit.
WITH new AS (
    SELECT * FROM jsonb_to_recordset($1) AS new (
        id uuid, role text, phone text, username text, password_hash text, name text, created_at timestamptz,
        token_hash text, expires_at timestamptz
    )
), opened AS (
    INSERT INTO accounts (id, role, phone, username, password_hash, name, created_at)
    SELECT id, role, phone, username, password_hash, name, created_at FROM new
    ON CONFLICT DO NOTHING RETURNING id
)
INSERT INTO sessions
SELECT decode(token_hash, 'hex'), id, expires_at FROM new WHERE (SELECT count(*) FROM opened) = jsonb_array_length($1)
