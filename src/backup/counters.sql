-- Moves each identity column's counter past the rows that were loaded.
DO $$
DECLARE
    counted record;
BEGIN
    FOR counted IN
        SELECT oid::regclass::text AS relation, attname FROM pg_class JOIN pg_attribute ON attrelid = oid
        WHERE relnamespace = quote_ident(current_schema())::regnamespace AND attidentity <> ''
          AND obj_description(oid, 'pg_class') = 'plaza: backed up'
    LOOP
        EXECUTE format('SELECT setval(%L, max(%I)) FROM %s',
                       pg_get_serial_sequence(counted.relation, counted.attname), counted.attname, counted.relation);
    END LOOP;
END
$$;
