-- Removes every read model in Postgres, with its views. The list of generations is locked first, because a worker takes
-- its locks in that order.
LOCK projection_generations;
DO $$
DECLARE
    generation text;
BEGIN
    FOR generation IN SELECT 'read_' || name || '_' || number FROM projection_generations LOOP
        EXECUTE format('DROP SCHEMA IF EXISTS %I CASCADE', generation);
    END LOOP;
END
$$;
