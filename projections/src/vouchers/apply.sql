-- Applies a batch of changes. A change has a position only if it creates its voucher. Returns the number of rows
-- written.
WITH change (id, position, place_id, created_at, terms, quota, taken) AS (
    SELECT * FROM unnest($1::uuid[], $2::bigint[], $3::uuid[], $4::timestamptz[], $5::jsonb[], $6::jsonb[], $7::bigint[])
), created AS (
    INSERT INTO vouchers SELECT * FROM change WHERE position IS NOT NULL RETURNING id
), changed AS (
    UPDATE vouchers
    SET terms = coalesce(change.terms, vouchers.terms),
        quota = coalesce(change.quota, vouchers.quota),
        taken = vouchers.taken + change.taken
    FROM change
    WHERE vouchers.id = change.id AND vouchers.id = ANY ($1) AND change.position IS NULL
    RETURNING vouchers.id
)
SELECT (SELECT count(*) FROM created) + (SELECT count(*) FROM changed)
