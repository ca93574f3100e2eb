CREATE INDEX IF NOT EXISTS vouchers_by_place ON vouchers (place_id, position);
CREATE INDEX IF NOT EXISTS vouchers_by_branch ON vouchers USING gin ((terms->'branch_ids')) WHERE terms ? 'branch_ids';
CREATE INDEX IF NOT EXISTS vouchers_in_order ON vouchers (position);
CREATE INDEX IF NOT EXISTS vouchers_by_start ON vouchers ((left(terms->>'starts_at', 19) COLLATE "C"), position);
CREATE INDEX IF NOT EXISTS recurring_vouchers ON vouchers (position) WHERE terms ? 'repeat';
CREATE INDEX IF NOT EXISTS awaited_vouchers ON vouchers (position) WHERE waiting > 0 OR terms ? 'draw_closes_at' AND NOT is_drawn;
CREATE INDEX IF NOT EXISTS waiting_entries ON entries (voucher_id, position) WHERE outcome = 'waiting';
