-- The distance in whole metres from the latitude $6 and the longitude $7 to the nearest place at which a voucher is valid.
SELECT round(min(2 * 6371008.8 * asin(least(1, sqrt(
    sind((valid.lat - $6) / 2) ^ 2 + cosd(valid.lat) * cosd($6) * sind((valid.lon - $7) / 2) ^ 2
)))))
FROM places seller JOIN places valid
    ON valid.id = ANY (seller.id || ARRAY(SELECT jsonb_array_elements_text(terms->'branch_ids')::uuid))
WHERE seller.id = place_id AND valid.lat IS NOT NULL AND (valid.id = seller.id OR valid.chain_id = seller.chain_id)
