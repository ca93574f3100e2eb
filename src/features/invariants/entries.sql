-- Nobody buys a unit while a draw is to come or someone waits. Only people who wait are served, and the waiting list is
-- served in its order, after all entrants of a draw. A ticket is skipped as withdrawn exactly if it was.
WITH sales AS (
    SELECT DISTINCT aggregate_id FROM events WHERE event_type IN ('DrawOpened', 'WaitingListJoined') AND position <= $1
), steps AS (
    SELECT aggregate_id AS sale, position, event_type, user_id, pick IS NOT NULL AS is_drawn,
           event_type IN ('DrawEntered', 'WaitingListJoined') AS enters,
           awarded IS TRUE OR event_type = 'EntrySkipped' AND withdrawn IS NOT TRUE AS is_served, withdrawn IS TRUE AS is_void,
           count(round) OVER so_far AS round_number,
           count(commitment) OVER so_far > count(seed) OVER so_far AS awaits_draw
    FROM events JOIN sales USING (aggregate_id), json_to_record(payload)
        AS fields (user_id uuid, awarded boolean, withdrawn boolean, pick json, round date, commitment text, seed text)
    WHERE aggregate_type = 'stock' AND position <= $1
    WINDOW so_far AS (PARTITION BY aggregate_id ORDER BY position)
), counted AS (
    SELECT *, sum(enters::integer - (is_served OR event_type = 'EntryWithdrawn')::integer)
                  OVER (PARTITION BY sale, round_number ORDER BY position) AS waiting
    FROM steps
), own AS (
    -- Each step of a person's entries, beside their steps before and after it.
    SELECT *, lag(event_type) OVER person AS last_type, lead(position) OVER person AS next_at, lead(is_served) OVER person AS is_served_next
    FROM steps WHERE enters OR is_served OR event_type = 'EntryWithdrawn'
    WINDOW person AS (PARTITION BY sale, round_number, user_id ORDER BY position)
), stays AS (
    SELECT *, max(coalesce(next_at, $1 + 1))
                  OVER (PARTITION BY sale, round_number ORDER BY position ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS others_left_at
    FROM own WHERE enters
), faults AS (
    SELECT sale, position, format('sold a unit to %s ahead of those who wait', user_id) AS fault
    FROM counted WHERE event_type = 'StockReserved' AND NOT is_served AND (waiting > 0 OR awaits_draw)
    UNION ALL
    SELECT sale, position, format('serves %s, who does not wait', user_id) FROM own
    WHERE is_served AND last_type IS DISTINCT FROM CASE WHEN is_drawn THEN 'DrawEntered' ELSE 'WaitingListJoined' END
    UNION ALL
    SELECT sale, next_at, format('serves %s, though someone has waited longer', user_id) FROM stays
    WHERE event_type = 'WaitingListJoined' AND is_served_next AND others_left_at > next_at
    UNION ALL
    SELECT sale, steps.position, format('skips %s, who has not withdrawn', user_id)
    FROM steps JOIN stays USING (sale, user_id)
    WHERE steps.is_void AND stays.event_type = 'DrawEntered' AND coalesce(stays.next_at, $1 + 1) > steps.position
)
SELECT format('at position %s, stock %s %s', position, sale, fault) FROM faults
