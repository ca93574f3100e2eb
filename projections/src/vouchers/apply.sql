-- Applies a batch of changes. A change has `created_at` only if it creates its voucher, and a round only if it begins one.
-- Returns the number of rows written.
WITH change (id, position, place_id, created_at, terms, quota, taken, waiting, round, is_drawn) AS (
    SELECT * FROM unnest($1::uuid[], $2::bigint[], $3::uuid[], $4::timestamptz[], $5::jsonb[], $6::jsonb[], $7::bigint[],
                         $8::bigint[], $9::date[], $10::boolean[])
), created AS (
    INSERT INTO vouchers SELECT * FROM change WHERE created_at IS NOT NULL RETURNING id
), changed AS (
    UPDATE vouchers
    SET position = coalesce(change.position, vouchers.position),
        place_id = coalesce(change.place_id, vouchers.place_id),
        terms = coalesce(change.terms, vouchers.terms),
        quota = coalesce(change.quota, vouchers.quota),
        taken = CASE WHEN change.round IS NULL THEN vouchers.taken ELSE 0 END + change.taken,
        waiting = CASE WHEN change.round IS NULL THEN vouchers.waiting ELSE 0 END + change.waiting,
        round = coalesce(change.round, vouchers.round),
        is_drawn = vouchers.is_drawn OR change.is_drawn
    FROM change
    WHERE vouchers.id = change.id AND vouchers.id = ANY ($1) AND change.created_at IS NULL
    RETURNING vouchers.id
)
SELECT (SELECT count(*) FROM created) + (SELECT count(*) FROM changed)
