-- Updates the accounts in this database to match the events that were imported after position $1. It also ends the
-- sessions of each account that changes.
WITH changed AS (
    SELECT aggregate_id::uuid AS id, bool_or(event_type = 'AccountErased') AS is_erased,
           bool_or(event_type = 'AccountPasswordChanged') AS has_new_password,
           (array_agg(payload->>'role' ORDER BY position DESC) FILTER (WHERE event_type = 'AccountRoleChanged'))[1] AS role,
           (array_agg(event_type = 'AccountSuspended' ORDER BY position DESC)
                FILTER (WHERE event_type IN ('AccountSuspended', 'AccountReinstated')))[1] AS suspended
    FROM events_of_type('account')
    WHERE position > $1
      AND event_type IN ('AccountErased', 'AccountRoleChanged', 'AccountSuspended', 'AccountReinstated', 'AccountPasswordChanged')
    GROUP BY aggregate_id
), ended AS (
    DELETE FROM sessions WHERE user_id IN (SELECT id FROM changed) RETURNING token_hash
), uncached AS (
    INSERT INTO session_changes TABLE ended
), updated AS (
    UPDATE accounts
    SET role = coalesce(changed.role, accounts.role), suspended = coalesce(changed.suspended, accounts.suspended),
        -- The log does not hold the new password, and the old one must not work.
        password_hash = CASE WHEN NOT has_new_password THEN password_hash END
    FROM changed WHERE accounts.id = changed.id AND NOT is_erased
)
DELETE FROM accounts WHERE id IN (SELECT id FROM changed WHERE is_erased)
