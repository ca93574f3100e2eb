-- Repeats each draw. It was opened once before its first entry, and held at most once, after its last entry and with the
-- seed that it had committed to. The tickets whose turn has come are exactly the start of the order that the seed gives,
-- and each is served to the person who entered with it.
WITH steps AS (
    SELECT aggregate_id AS sale, position, event_type, user_id, commitment, seed, tickets,
           coalesce(ticket, (pick->>'ticket')::bigint) AS ticket, (pick->>'attempt')::bigint AS attempt
    FROM events, json_to_record(payload) AS fields (user_id uuid, commitment text, seed text, tickets bigint, ticket bigint, pick json)
    WHERE aggregate_type = 'stock' AND (starts_with(event_type, 'Draw') OR pick IS NOT NULL) AND position <= $1
), draws AS (
    SELECT sale, count(commitment) AS openings, count(seed) AS holdings, min(commitment) AS commitment, min(seed) AS seed,
           min(tickets) AS tickets, coalesce(max(ticket) FILTER (WHERE event_type = 'DrawEntered'), 0) AS entered,
           max(attempt) AS last_attempt,
           min(position) = min(position) FILTER (WHERE event_type = 'DrawOpened') AS is_opened_first,
           min(position) FILTER (WHERE event_type = 'DrawHeld') AS held_at,
           max(position) FILTER (WHERE event_type = 'DrawEntered') AS last_entry_at,
           min(position) FILTER (WHERE attempt IS NOT NULL) AS first_turn_at
    FROM steps GROUP BY sale
), owners AS (
    SELECT sale, ticket, min(user_id::text) AS owner, count(DISTINCT user_id) AS owners
    FROM steps WHERE event_type = 'DrawEntered' GROUP BY sale, ticket
), attempts AS (
    -- The first 16 bytes of the hash, as a number. A limit keeps a damaged event from making this endless.
    SELECT sale, attempt, 1 + mod((
        SELECT sum(get_byte(hash, byte) * trunc(256::numeric ^ (15 - byte))) FROM generate_series(0, 15) byte
    ), tickets)::bigint AS ticket
    FROM draws, generate_series(0, least(last_attempt, 100 * tickets)) attempt, sha256(convert_to(seed || ':' || attempt, 'UTF8')) hash
    WHERE tickets > 0 AND last_attempt IS NOT NULL
), expected AS (
    SELECT sale, ticket, row_number() OVER (PARTITION BY sale ORDER BY min(attempt)) AS turn FROM attempts GROUP BY sale, ticket
), turns AS (
    SELECT sale, ticket, user_id, row_number() OVER (PARTITION BY sale ORDER BY position) AS turn FROM steps WHERE attempt IS NOT NULL
), faults AS (
    SELECT sale, CASE
        WHEN openings <> 1 OR is_opened_first IS NOT TRUE THEN 'was not opened first and once'
        WHEN holdings > 1 THEN format('was held %s times', holdings)
        WHEN encode(sha256(convert_to(seed, 'UTF8')), 'hex') <> commitment THEN 'has a seed that does not match its commitment'
        WHEN last_entry_at > held_at THEN 'took an entry after it was held'
        WHEN tickets <> entered THEN format('was held among %s tickets, though %s were entered', tickets, entered)
        WHEN first_turn_at IS NOT NULL AND (first_turn_at > held_at) IS NOT TRUE THEN 'served a ticket before it was held'
    END AS fault
    FROM draws
    UNION ALL
    SELECT sale, format('has %s tickets for %s people', max(ticket), count(DISTINCT owner))
    FROM owners GROUP BY sale HAVING max(owners) > 1 OR max(ticket) <> count(DISTINCT owner)
    UNION ALL
    SELECT sale, format('served the ticket %s at turn %s, where its seed gives %s', turns.ticket, turn, expected.ticket)
    FROM turns FULL JOIN expected USING (sale, turn) WHERE turns.ticket IS DISTINCT FROM expected.ticket
    UNION ALL
    SELECT sale, format('served the ticket %s to %s, who does not own it', ticket, user_id)
    FROM turns LEFT JOIN owners USING (sale, ticket) WHERE owner IS DISTINCT FROM user_id::text
)
SELECT format('the draw of stock %s %s', sale, fault) FROM faults WHERE fault IS NOT NULL
