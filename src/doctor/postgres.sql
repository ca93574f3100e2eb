SELECT split_part(current_setting('server_version'), ' ', 1) AS version,
       clock_timestamp() AS now,
       pg_is_in_recovery() AS is_standby,
       ARRAY(SELECT name FROM pg_settings WHERE name IN ('fsync', 'full_page_writes') AND setting = 'off') AS unsafe_settings,
       has_database_privilege(current_database(), 'CREATE')
           AND has_database_privilege(current_database(), 'TEMPORARY') AS may_create,
       (SELECT sum(numbackends) FROM pg_stat_database) AS connections,
       current_setting('max_connections')::bigint AS max_connections,
       (SELECT count(*) FROM pg_stat_activity
        WHERE datname = current_database() AND backend_type = 'client backend'
          AND xact_start < now() - interval '1 hour') AS old_transactions
