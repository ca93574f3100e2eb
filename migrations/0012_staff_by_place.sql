-- A new review notifies the place's owners, whom a command finds in the log.
CREATE INDEX staff_events_by_place ON events ((payload->>'place_id')) WHERE aggregate_type = 'staff';
