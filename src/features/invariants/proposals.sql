-- A proposal is decided or withdrawn at most once. The author of an approved claim is an owner of the place from that
-- commit on, or was one before.
WITH proposals AS (
    SELECT aggregate_id AS id, count(*) FILTER (WHERE event_type <> 'ProposalSubmitted') AS endings,
           min(payload->>'user_id') AS author, min(payload->>'kind') AS kind, min(payload->>'place_id') AS place,
           min(position) FILTER (WHERE payload->>'approved' = 'true') AS approved_at,
           min(commit_id::text) FILTER (WHERE payload->>'approved' = 'true') AS approved_in
    FROM events WHERE aggregate_type = 'proposal' AND position <= $1 GROUP BY aggregate_id
), owners AS (
    SELECT payload->>'user_id' AS owner, payload->>'place_id' AS place, position, commit_id::text
    FROM events WHERE event_type = 'StaffAppointed' AND payload->>'role' = 'owner' AND position <= $1
)
SELECT format('proposal %s is decided or withdrawn %s times', id, endings) FROM proposals WHERE endings > 1
UNION ALL
SELECT format('proposal %s is approved, and its author does not own the place %s', id, place) FROM proposals
WHERE approved_at IS NOT NULL AND kind IN ('claim', 'application') AND NOT EXISTS (
    SELECT FROM owners
    WHERE owner = author AND owners.place = proposals.place AND (position < approved_at OR commit_id = approved_in)
)
