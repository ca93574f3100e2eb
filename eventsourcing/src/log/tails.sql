-- Each result starts with the known event itself, so that the caller can check that this event is unchanged.
SELECT known.ordinal, tail.*
FROM unnest($1::text[], $2::uuid[], $3::bigint[]) WITH ORDINALITY AS known (type, id, sequence, ordinal)
CROSS JOIN LATERAL (
    SELECT sequence, commit_id, event_type, event_version, payload::text
    FROM events
    WHERE aggregate_type = known.type AND aggregate_id = known.id::text AND sequence >= known.sequence
    ORDER BY sequence
    LIMIT $4
) tail
