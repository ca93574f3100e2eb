WITH RECURSIVE placed (oid, depth) AS (
    SELECT oid, 0 FROM pg_class
    WHERE relnamespace = quote_ident(current_schema())::regnamespace AND obj_description(oid, 'pg_class') = $1
    UNION
    SELECT conrelid, depth + 1 FROM placed JOIN pg_constraint ON confrelid = placed.oid
    WHERE conrelid <> confrelid AND obj_description(conrelid, 'pg_class') = $1 AND depth < 32
)
SELECT relname::text AS "table",
       ARRAY(SELECT attname::text FROM pg_attribute
             WHERE attrelid = oid AND attnum > 0 AND NOT attisdropped AND attgenerated = '' ORDER BY attnum) AS columns
FROM (SELECT oid, max(depth) AS depth FROM placed GROUP BY oid) ordered JOIN pg_class USING (oid)
ORDER BY depth, relname
