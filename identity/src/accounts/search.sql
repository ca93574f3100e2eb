-- $1 is the text in lower case. $2, $3 and $4 are the same text as an id, a phone number and an email address, and $5 as
-- the last digits of a number. $6 and $7 filter by role and by suspension, and ($8, $9) is the cursor.
SELECT * FROM (
    SELECT *, coalesce(id = $2 OR phone = $3 OR email = $4 OR username = $1, false) AS is_exact FROM accounts
    WHERE ($6::text[] IS NULL OR role = ANY ($6)) AND ($7::boolean IS NULL OR suspended = $7)
) account
WHERE ($1::text IS NULL OR is_exact OR strpos(lower(name), $1) > 0 OR strpos(username, $1) > 0 OR strpos(email, $1) > 0
       OR right(phone, length($5)) = $5)
  AND (is_exact, id) < ($8, $9)
ORDER BY is_exact DESC, id DESC LIMIT $10
