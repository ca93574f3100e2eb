SELECT * FROM events
WHERE position BETWEEN $1 AND $2
  AND ($3::text IS NULL OR aggregate_type = $3)
  AND ($4::uuid IS NULL OR aggregate_id = $4::text)
  AND ($5::text IS NULL OR lower(event_type) = lower($5))
  AND ($6::text IS NULL OR lower($6) = ANY (string_to_array(lower(metadata->>'actor'), ':') || lower(metadata->>'actor')))
  AND ($7::uuid IS NULL OR metadata->>'correlation_id' = $7::text)
ORDER BY position
