-- The events that gave or took away access, or that removed or blocked something, after position $1 and up to $2.
SELECT position, commit_id, recorded_at, aggregate_type, aggregate_id::uuid, event_type, event_version, payload::text,
       metadata->>'actor' AS actor,
       CASE WHEN event_type = 'AccountPasswordChanged'
            THEN (SELECT password_hash FROM accounts WHERE id = aggregate_id::uuid) END AS password_hash
FROM events_between($1, $2)
WHERE event_type IN ('AccountErased', 'AccountSuspended', 'AccountReinstated', 'AccountRoleChanged',
                     'AccountPasswordChanged', 'ApiKeyRevoked', 'StaffAppointed', 'StaffRemoved',
                     'PostDeleted', 'PostHidden', 'PostRestored', 'ChatDeleted', 'LinkDeleted', 'LinkBlockSet',
                     'DomainBlocked', 'DomainUnblocked', 'BlockStarted', 'BlockEnded')
ORDER BY position
