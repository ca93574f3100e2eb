-- Whether the log has a picture that was never removed.
SELECT EXISTS (
    SELECT FROM events WHERE aggregate_type = 'image' GROUP BY aggregate_id HAVING NOT bool_or(event_type = 'ImageRemoved')
)
