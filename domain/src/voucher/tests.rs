use cqrs_es::test::TestFramework;

use super::*;
use crate::testing::{at, id, pounds};

fn created() -> VoucherEvent {
    let terms = Terms {
        starts_at: Some(at(10)),
        ends_at: Some(at(20)),
        pay_within_secs: 60,
        ..Terms::new("Two teas".into(), pounds(300))
    };
    VoucherEvent::VoucherCreated { place_id: id(1), terms, counted: true }
}

#[test]
fn the_window_includes_its_start_and_excludes_its_end() {
    let mut voucher = Voucher::default();
    voucher.apply(created());

    assert_eq!(voucher.offer(at(9)), Err(VoucherError::NotStarted));
    assert_eq!(voucher.offer(at(10)).unwrap().pay_by, at(70));
    assert_eq!(voucher.offer(at(20)), Err(VoucherError::Ended));
}

#[test]
fn an_order_must_be_paid_before_the_voucher_is_out_of_date() {
    let mut voucher = Voucher::default();
    voucher.apply(created());
    let change = TermsChange { valid_until: Some(Some(at(30))), ..Default::default() };
    crate::testing::execute(&mut voucher, VoucherCommand::Change(change.into())).unwrap();

    assert_eq!(voucher.offer(at(10)).unwrap().pay_by, at(30));
}

#[test]
fn a_change_is_checked_together_with_the_terms_that_stay() {
    TestFramework::<Voucher>::with(())
        .given(vec![created()])
        .when(VoucherCommand::Change(TermsChange { ends_at: Some(Some(at(5))), ..Default::default() }.into()))
        .then_expect_error(Invalid::new("ends_at", "must be later than starts_at").into());
}

#[test]
fn a_change_to_the_same_terms_writes_nothing() {
    TestFramework::<Voucher>::with(())
        .given(vec![created()])
        .when(VoucherCommand::Change(TermsChange { price: Some(300), ..Default::default() }.into()))
        .then_expect_events(vec![]);
}
