-- Updates the accounts in this database to match the events that were imported after position $1. It also ends the
-- sessions of each account that changes.
WITH changed AS (
    SELECT aggregate_id::uuid AS id, bool_or(event_type = 'AccountErased') AS is_erased,
           bool_or(event_type = 'AccountPasswordChanged') AS has_new_password,
           bool_or(payload::jsonb @> '{"contact": "phone", "replaced": true}') AS has_new_phone,
           bool_or(payload::jsonb @> '{"contact": "email", "replaced": true}') AS has_new_email,
           bool_or(payload::jsonb @> '{"linked": false}') AS has_left_wechat,
           (array_agg(payload->>'role' ORDER BY position DESC) FILTER (WHERE event_type = 'AccountRoleChanged'))[1] AS role,
           (array_agg(event_type = 'AccountSuspended' ORDER BY position DESC)
                FILTER (WHERE event_type IN ('AccountSuspended', 'AccountReinstated')))[1] AS suspended
    FROM events_of_type('account')
    WHERE position > $1
      AND event_type IN ('AccountErased', 'AccountRoleChanged', 'AccountSuspended', 'AccountReinstated', 'AccountPasswordChanged',
                         'AccountContactChanged', 'AccountWechatChanged', 'AccountSessionsEnded')
    GROUP BY aggregate_id
), ended AS (
    DELETE FROM sessions WHERE user_id IN (SELECT id FROM changed) RETURNING token_hash
), uncached AS (
    INSERT INTO session_changes TABLE ended
), unlinked AS (
    DELETE FROM wechat_identities WHERE user_id IN (SELECT id FROM changed WHERE has_left_wechat AND NOT is_erased)
), updated AS (
    UPDATE accounts
    SET role = coalesce(changed.role, accounts.role), suspended = coalesce(changed.suspended, accounts.suspended),
        -- The log does not hold a new password or contact, and the old one must not work.
        password_hash = CASE WHEN NOT has_new_password THEN password_hash END,
        phone = CASE WHEN NOT has_new_phone THEN phone END, email = CASE WHEN NOT has_new_email THEN email END,
        has_wechat = has_wechat AND NOT has_left_wechat, credentials_version = credentials_version + 1
    FROM changed WHERE accounts.id = changed.id AND NOT is_erased
)
DELETE FROM accounts WHERE id IN (SELECT id FROM changed WHERE is_erased)
