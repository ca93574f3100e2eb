CREATE INDEX IF NOT EXISTS statements_by_month ON statements (month, place_id, currency);
CREATE INDEX IF NOT EXISTS transfers_by_place ON transfers (place_id, month, position);
CREATE INDEX IF NOT EXISTS transfers_by_mode ON transfers (mode);
CREATE INDEX IF NOT EXISTS order_splits_due ON order_splits (due_at, position) WHERE due_at IS NOT NULL;
CREATE INDEX IF NOT EXISTS order_splits_failed ON order_splits (position) WHERE failure IS NOT NULL;
CREATE INDEX IF NOT EXISTS unbilled_by_account ON unbilled (provider, account, begun_at);
CREATE INDEX IF NOT EXISTS differences_by_state ON differences ((resolved_at IS NULL), position);
