//! The error codes that the OpenAPI document lists. The site's tests fail on any answer with another code.

const CODES: &str = "
    account_too_new alias_taken already_completed already_exists already_judged already_paid already_recorded
    already_redeemed already_reported already_staff bad_signature blocked busy cancelled catching_up chain_head
    closed cross_site deleted disputed domain_blocked draw_only email_taken ended entries_closed exceeds_payment
    expired forbidden full has_own_account held idempotency_key_reused in_chain internal invalid last_admin last_owner
    last_way_in limit_reached merged method_not_allowed no_contact no_email no_password no_payment_method no_stock
    not_counted not_found not_held not_joined not_paid not_ready not_refundable not_sold_out not_started not_yet_valid
    nothing_failed nothing_owed order_cancelled order_expired other_provider out_of_date own_account own_challenge
    partly_redeemed paused payment_mismatch payment_queue payment_refused phone_required phone_taken policy_changed
    precondition_failed proof_required quota_reached rate_limited recent_sign_in_required redeemed_again
    refund_mismatch refunded signup_closed signup_not_open slots_below_taken sms_cap_reached sold_out
    stock_below_taken suspended taken terms_changed test_order text_replaced timeout too_few_units too_large
    too_many_branches too_many_codes too_many_disputes too_many_districts too_many_domains too_many_entries
    too_many_payments too_many_refunds too_many_results too_many_streams too_many_synonyms too_many_undos
    too_many_waiting too_many_webhooks too_many_words totp_not_begun totp_off totp_on totp_required
    totp_setup_required unauthorized unavailable unreadable used_up username_taken voided waitlist_full wechat_taken
    wrong_credentials wrong_place wrong_seed wrong_totp";

/// Returns every code that an error can have.
pub fn error_codes() -> impl Iterator<Item = &'static str> {
    CODES.split_whitespace()
}
