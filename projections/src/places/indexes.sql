CREATE INDEX IF NOT EXISTS places_in_order ON places (position) WHERE details IS NOT NULL;
CREATE INDEX IF NOT EXISTS places_by_category ON places (category_key, position);
CREATE INDEX IF NOT EXISTS places_by_cell ON places (cell) WHERE cell IS NOT NULL;
CREATE INDEX IF NOT EXISTS places_by_category_and_cell ON places (category_key, cell) WHERE cell IS NOT NULL;
CREATE INDEX IF NOT EXISTS categories_by_size ON categories ((-places), key);
CREATE INDEX IF NOT EXISTS favorites_in_order ON favorites (user_id, position);
CREATE INDEX IF NOT EXISTS staff_by_place ON staff (place_id, position);
CREATE INDEX IF NOT EXISTS api_keys_by_place ON api_keys (place_id, position);
CREATE INDEX IF NOT EXISTS closed_places ON places (changed) WHERE details IS NULL;
