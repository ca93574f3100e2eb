-- A comment is about a post that was published before it, and that is not itself a comment.
SELECT format('at position %s, comment %s is about %s, which is no earlier post', position, aggregate_id, payload->>'parent_id')
FROM events comment
WHERE event_type = 'CommentPublished' AND position <= $1 AND NOT EXISTS (
    SELECT FROM events
    WHERE event_type = 'PostPublished' AND aggregate_id = comment.payload->>'parent_id' AND position < comment.position
)
