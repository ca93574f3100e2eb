-- A merged place gets no later event of its own, and no new voucher, post, favourite or member of staff.
SELECT format('at position %s, place %s has a %s after it was merged', later.position, merged.aggregate_id, later.event_type)
FROM events merged JOIN events later
    ON merged.aggregate_id = CASE later.aggregate_type WHEN 'place' THEN later.aggregate_id ELSE later.payload->>'place_id' END
WHERE merged.event_type = 'PlaceMerged' AND later.position > merged.position AND later.position <= $1
  AND (later.aggregate_type = 'place'
       OR later.event_type IN ('VoucherCreated', 'VoucherMoved', 'PostPublished', 'PostMoved', 'FavoriteAdded', 'StaffAppointed'))
