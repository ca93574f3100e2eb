CREATE INDEX IF NOT EXISTS orders_by_user ON orders (user_id, position);
CREATE INDEX IF NOT EXISTS orders_by_voucher ON orders (voucher_id, position);
CREATE INDEX IF NOT EXISTS orders_by_deadline ON orders (pay_by, position) WHERE status = 'pending';
CREATE INDEX IF NOT EXISTS books_by_day ON books (day, place_id);
CREATE INDEX IF NOT EXISTS orders_unused ON orders (place_id, position) WHERE is_unused;
CREATE INDEX IF NOT EXISTS orders_owed ON orders (position) WHERE is_owed;
CREATE INDEX IF NOT EXISTS orders_by_retry ON orders (retry_at, position) WHERE retry_at IS NOT NULL;
CREATE INDEX IF NOT EXISTS orders_with_play_money ON orders (play_money, position) WHERE play_money IS NOT NULL AND NOT is_test;
CREATE INDEX IF NOT EXISTS orders_by_reminder ON orders (remind_at, position) WHERE remind_at IS NOT NULL;
