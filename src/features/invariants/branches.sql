-- A place is in at most one chain at a time. A code is redeemed at another place than the one that sold it only if its
-- voucher has named that branch, or if a merge has made that place its seller.
WITH memberships AS (
    SELECT position, payload->>'place_id' AS place,
           sum(CASE event_type WHEN 'BranchJoined' THEN 1 ELSE -1 END) OVER (PARTITION BY payload->>'place_id' ORDER BY position) AS chains
    FROM events WHERE event_type IN ('BranchJoined', 'BranchLeft') AND position <= $1
), valid AS (
    SELECT aggregate_id AS voucher, json_array_elements_text(payload->'terms'->'branch_ids') AS branch, position
    FROM events WHERE aggregate_type = 'voucher' AND position <= $1
)
SELECT format('at position %s, place %s is in %s chains', position, place, chains) FROM memberships WHERE chains NOT IN (0, 1)
UNION ALL
SELECT format('at position %s, order %s is redeemed at %s, where its voucher is not valid', position, aggregate_id, branch_id)
FROM events redeemed, json_to_record(payload) AS fields (voucher_id text, branch_id text)
WHERE event_type = 'OrderRedeemed' AND branch_id IS NOT NULL AND position <= $1
  AND NOT EXISTS (SELECT FROM valid WHERE voucher = voucher_id AND branch = branch_id AND valid.position < redeemed.position)
  AND branch_id NOT IN (SELECT payload->>'into_id' FROM events WHERE event_type = 'PlaceMerged' AND position <= $1)
