-- Applies a batch of changes. A change has a position only if it creates its place. Returns the number of rows written.
WITH change (id, position, created_at, changed, updated_at, events, category_key, details, cell, lat, lon,
             name_key, last_details) AS (
    SELECT * FROM unnest($1::uuid[], $2::bigint[], $3::timestamptz[], $4::bigint[], $5::timestamptz[], $6::bigint[],
                         $7::text[], $8::jsonb[], $9::bigint[], $10::float8[], $11::float8[], $12::text[], $13::jsonb[])
), created AS (
    INSERT INTO places SELECT * FROM change WHERE position IS NOT NULL RETURNING id
), changed AS (
    UPDATE places
    SET changed = change.changed, updated_at = change.updated_at, version = version + events,
        category_key = change.category_key, details = change.details,
        cell = change.cell, lat = change.lat, lon = change.lon, name_key = change.name_key,
        last_details = CASE WHEN change.details IS NULL
                            THEN coalesce(change.last_details, places.details, places.last_details) END
    FROM change
    WHERE places.id = change.id AND change.position IS NULL
    RETURNING places.id
)
SELECT (SELECT count(*) FROM created) + (SELECT count(*) FROM changed)
