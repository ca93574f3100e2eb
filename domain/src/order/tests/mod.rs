mod splits;
mod units;

use std::collections::BTreeMap;

use cqrs_es::test::TestFramework;
use proptest::prelude::*;

use super::*;
use crate::testing::{at, execute, id, moment, pounds, seeded};

const PRICE: i64 = 500;
const DEADLINE: i64 = 60;
const SPARE: u128 = 9;

fn event(change: OrderChange, secs: i64) -> OrderEvent {
    let purchase = Purchase { user_id: id(1), voucher_id: id(2), place_id: id(3), price: pounds(PRICE), quantity: 1 };
    OrderEvent { change, purchase, at: at(secs), day: moment(secs).day }
}

fn placed() -> OrderEvent {
    event(
        OrderChange::OrderPlaced {
            commission_bps: Default::default(),
            pay_by: at(DEADLINE),
            counted: true,
            rights: Rights::default(),
            terms_version: 1,
            awarded: None,
            round: None,
        },
        0,
    )
}

fn started() -> OrderEvent {
    event(
        OrderChange::OrderPaymentStarted {
            payment_id: id(7),
            provider: "sandbox".into(),
            account: None,
            holder_id: None,
        },
        1,
    )
}

fn report(provider: &'static str, report: PaymentStatusUpdate) -> OrderAction {
    OrderAction::Report { report, provider, sale: SaleState::On }
}

fn receive(provider: &'static str) -> OrderAction {
    report(provider, PaymentStatusUpdate::new(id(7), PaymentStatus::Paid))
}

#[test]
fn time_in_line_is_added_to_the_deadline_up_to_five_minutes_ahead_and_an_hour_in_all() {
    let deadline_after = |order: &mut Order, secs, waited| {
        let action = OrderAction::WaitInLine(TimeDelta::seconds(waited));
        execute(order, OrderCommand { action, now: moment(secs) }).unwrap();
        order.placed().unwrap().deadline()
    };
    let mut order = Order::default();
    order.apply(placed());

    for (secs, waited, deadline) in [(1, 0, 60), (13, 13, 73), (70, 0, 85), (80, 900, 380), (3650, 12, 3660)] {
        assert_eq!(deadline_after(&mut order, secs, waited), at(deadline), "after {secs} s");
    }
    assert_eq!(deadline_after(&mut paid(), 59, 13), at(DEADLINE));
}

fn paid() -> Order {
    let mut order = Order::default();
    [placed(), started(), event(OrderChange::OrderPaid { payment_id: Some(id(7)) }, 2)]
        .into_iter()
        .for_each(|it| order.apply(it));
    order
}

fn callback(refund: u128, amount: i64, status: RefundStatus) -> OrderAction {
    let refunds = vec![RefundStatusUpdate { id: id(refund), amount, status, reason: None }];
    report("sandbox", PaymentStatusUpdate { refunds, ..PaymentStatusUpdate::new(id(7), PaymentStatus::Paid) })
}

fn refund(refund: u128, amount: Option<i64>) -> OrderAction {
    let request = RefundRequest {
        id: id(refund),
        origin: RefundOrigin::Staff,
        amount,
        units: None,
        payment_id: None,
        even_if_redeemed: false,
        providers: &["sandbox"],
    };
    OrderAction::Refund { request, sale: SaleState::On }
}

fn redeem() -> OrderAction {
    redeem_units(1, id(SPARE))
}

fn redeem_units(units: u32, spare_id: RedemptionId) -> OrderAction {
    let present = Rights::default();
    OrderAction::Redeem(RedeemRequest {
        by: id(1),
        units,
        branch_id: None,
        held_by: None,
        only_first: false,
        present,
        spare_id,
    })
}

fn undo(redemption_id: Option<RedemptionId>) -> OrderAction {
    OrderAction::UndoRedemption { by: id(1), redemption_id }
}

fn void(fee: i64) -> OrderAction {
    let request = VoidRequest { by: id(1), fee, held_by: None, refund_id: id(99), providers: &["sandbox"] };
    OrderAction::Void { request, sale: SaleState::On }
}

/// Runs an action, and returns the types of the resulting events.
fn run(order: &mut Order, action: OrderAction) -> Result<Vec<&'static str>, OrderError> {
    Ok(execute(order, OrderCommand { action, now: moment(9) })?.iter().map(Into::into).collect())
}

#[test]
fn money_past_the_deadline_is_taken_while_the_expiry_has_not_committed() {
    TestFramework::<Order>::with(())
        .given(vec![placed(), started()])
        .when(OrderCommand { action: receive("sandbox"), now: moment(99) })
        .then_expect_events(vec![event(OrderChange::OrderPaid { payment_id: Some(id(7)) }, 99)]);
}

#[test]
fn one_provider_cannot_confirm_the_payment_of_another() {
    TestFramework::<Order>::with(())
        .given(vec![placed(), started()])
        .when(OrderCommand { action: receive("other"), now: moment(2) })
        .then_expect_error(OrderError::NotFound("payment"));
}

#[test]
fn an_order_expires_at_its_deadline_and_not_before() {
    for (secs, expected) in [(DEADLINE - 1, vec![]), (DEADLINE, vec![event(OrderChange::OrderExpired, DEADLINE)])] {
        TestFramework::<Order>::with(())
            .given(vec![placed()])
            .when(OrderCommand { action: OrderAction::Expire, now: moment(secs) })
            .then_expect_events(expected);
    }
}

#[test]
fn a_whole_refund_and_a_redemption_exclude_each_other_until_one_is_taken_back() {
    let mut order = paid();

    run(&mut order, refund(1, None)).unwrap();
    assert_eq!(run(&mut order, redeem()), Err(OrderError::Refunded));
    run(&mut order, callback(1, PRICE, RefundStatus::Failed)).unwrap();
    run(&mut order, redeem()).unwrap();
    assert_eq!(run(&mut order, refund(2, None)), Err(OrderError::RefundOfRedeemed(at(9))));
    run(&mut order, undo(None)).unwrap();
    run(&mut order, refund(2, None)).unwrap();

    assert_eq!(
        run(&mut order, callback(2, PRICE, RefundStatus::Confirmed)).unwrap(),
        ["OrderRefundConfirmed", "OrderRefunded"]
    );
}

#[test]
fn an_order_takes_only_so_many_payments_refunds_and_undos() {
    let mut order = Order::default();
    order.apply(placed());
    let mut pay = |number| {
        run(
            &mut order,
            OrderAction::StartPayment {
                payment_id: id(number),
                provider: "sandbox".into(),
                account: None,
                holder_id: None,
            },
        )
    };
    assert!((0..50).all(|number| pay(number).is_ok()));
    assert_eq!(pay(50), Err(OrderError::TooManyPayments(50)));

    let mut order = paid();
    assert!((0..100).all(|number| run(&mut order, refund(number, Some(1))).is_ok()));
    assert_eq!(run(&mut order, refund(100, Some(1))), Err(OrderError::TooManyRefunds(100)));
    assert!((100..600).all(|number| run(&mut order, callback(number, 1, RefundStatus::Failed)).is_ok()));
    assert_eq!(run(&mut order, callback(600, 1, RefundStatus::Failed)), Err(OrderError::TooManyRefunds(600)));

    let mut order = paid();
    let mut redeem_and_undo = |number| {
        run(&mut order, redeem_units(1, id(number))).unwrap();
        let redemption_id = order.placed().unwrap().ledger.units.uses().next().unwrap().id;
        run(&mut order, OrderAction::UndoRedemption { by: id(1), redemption_id })
    };
    assert!((0..50).all(|number| redeem_and_undo(number).is_ok()));
    assert_eq!(redeem_and_undo(50), Err(OrderError::TooManyUndos(50)));
}

#[test]
fn a_notice_that_would_pass_the_payment_waits_for_the_failure_that_explains_it() {
    let mut order = paid();
    run(&mut order, callback(1, 400, RefundStatus::Confirmed)).unwrap();

    for status in [RefundStatus::Requested, RefundStatus::Confirmed] {
        assert_eq!(run(&mut order, callback(2, 300, status)), Err(OrderError::ExceedsPayment(100)));
    }
    assert_eq!(run(&mut order, callback(1, 399, RefundStatus::Failed)), Err(OrderError::RefundMismatch(400)));
    run(&mut order, callback(1, 400, RefundStatus::Failed)).unwrap();
    run(&mut order, callback(2, 300, RefundStatus::Confirmed)).unwrap();
    assert_eq!(run(&mut order, callback(1, 400, RefundStatus::Confirmed)), Ok(vec![]));
}

#[test]
fn nothing_more_is_requested_once_the_provider_has_overtaken_a_whole_refund() {
    let mut order = paid();
    run(&mut order, refund(1, None)).unwrap();
    run(&mut order, callback(2, 30, RefundStatus::Confirmed)).unwrap();

    assert_eq!(run(&mut order, refund(3, None)), Err(OrderError::Refunded));
}

#[test]
fn a_refund_that_no_provider_could_make_is_refused_at_once() {
    let mut action = refund(1, None);
    if let OrderAction::Refund { request, .. } = &mut action {
        request.providers = &["stripe"];
    }
    assert_eq!(run(&mut paid(), action), Err(OrderError::OtherProvider("sandbox".into())));
}

#[test]
fn a_till_is_shown_the_value_without_a_refund_that_is_under_way() {
    let mut order = paid();
    run(&mut order, refund(1, Some(450))).unwrap();

    let redeem = OrderCommand { action: redeem(), now: moment(9) };
    assert_eq!(
        order.decide(redeem),
        Ok(vec![event(
            OrderChange::OrderRedeemed {
                units: 1,
                branch_id: None,
                held_by: None,
                by: id(1),
                value: 50,
                redemption_id: None
            },
            9
        )])
    );
}

#[test]
fn delayed_payments_put_the_deadline_off_once_and_never_past_the_validity() {
    for (valid_until, deadline) in [(None, DEADLINE + 15 * 86_400), (Some(at(9000)), 9000)] {
        let mut order = Order::default();
        let rights = Rights { valid_until, ..Rights::default() };
        order.apply(event(
            OrderChange::OrderPlaced {
                commission_bps: Default::default(),
                terms_version: 1,
                awarded: None,
                round: None,
                pay_by: at(DEADLINE),
                counted: true,
                rights,
            },
            0,
        ));
        for number in 1..4 {
            let payment_id = id(number);
            let now = moment(number as i64 * 2000);
            let delayed = report("sandbox", PaymentStatusUpdate::new(payment_id, PaymentStatus::Processing));
            for action in [
                OrderAction::StartPayment { payment_id, provider: "sandbox".into(), account: None, holder_id: None },
                delayed,
            ] {
                execute(&mut order, OrderCommand { action, now }).unwrap();
            }
            assert_eq!(order.placed().unwrap().deadline(), at(deadline));
        }
    }
}

#[test]
fn a_failed_refund_is_tried_again_three_times_and_only_where_that_is_safe() {
    let fail = |order: &mut Order, refund: u128, reason: &str| {
        let failure = RefundStatusUpdate {
            id: id(refund),
            amount: 200,
            status: RefundStatus::Failed,
            reason: Some(reason.into()),
        };
        let failed =
            PaymentStatusUpdate { refunds: vec![failure], ..PaymentStatusUpdate::new(id(7), PaymentStatus::Paid) };
        run(order, report("sandbox", failed)).unwrap();
        order.placed().unwrap().ledger.retry_at()
    };
    for reason in ["merchant_request", "charge_for_pending_refund_disputed", "lost_or_stolen_card"] {
        let mut order = paid();
        run(&mut order, refund(1, Some(200))).unwrap();
        assert_eq!(fail(&mut order, 1, reason), None, "{reason}");
    }

    let mut order = paid();
    run(&mut order, refund(1, Some(200))).unwrap();
    for (number, hours) in (1..).zip([1, 6, 24]) {
        let due = 9 + hours * 3600;
        assert_eq!(fail(&mut order, number, "insufficient_funds"), Some(at(due)));
        let mut retry = |secs| {
            let action = OrderAction::RetryRefundsIfDue { id: id(number + 1) };
            execute(&mut order, OrderCommand { action, now: moment(secs) }).unwrap().len()
        };
        assert_eq!([due - 1, due, due].map(&mut retry), [0, 1, 0]);
    }
    assert_eq!(fail(&mut order, 4, "insufficient_funds"), None);
    assert_eq!(order.placed().unwrap().ledger.shares()[0].owed, 200);
}

#[test]
fn a_discarded_refund_that_the_provider_made_after_all_is_not_owed_a_second_time() {
    let mut order = paid();
    run(&mut order, refund(1, Some(200))).unwrap();
    run(&mut order, OrderAction::DiscardRefund(id(1))).unwrap();

    let late_answer = run(&mut order, callback(1, 200, RefundStatus::Confirmed));

    assert_eq!(late_answer.unwrap(), ["OrderRefundResubmitted", "OrderRefundConfirmed"]);
    let retry = OrderAction::RetryRefunds { id: id(2), providers: &["sandbox"] };
    assert_eq!(run(&mut order, retry), Err(OrderError::NothingOwed));
}

#[derive(Clone, Debug)]
enum Step {
    Retry,
    Settle,
    Discard(prop::sample::Index),
    Dispute(i64, DisputeStatus),
    Start,
    Callback(u128, PaymentStatus),
    Refund(Option<i64>),
    /// A callback about a known refund, or about a new refund if there is no index.
    RefundNotice(Option<prop::sample::Index>, i64, RefundStatus),
    Other(OrderAction),
}

fn step() -> impl Strategy<Value = Step> {
    use PaymentStatus::*;
    let others =
        [OrderAction::Cancel, OrderAction::Expire, redeem(), undo(None), undo(Some(id(SPARE))), void(PRICE / 5)];
    let refund_status = prop::sample::select(&[
        RefundStatus::Requested,
        RefundStatus::Confirmed,
        RefundStatus::Confirmed,
        RefundStatus::Failed,
    ]);
    prop_oneof![
        4 => Just(Step::Start),
        1 => Just(Step::Retry),
        1 => Just(Step::Settle),
        1 => any::<prop::sample::Index>().prop_map(Step::Discard),
        1 => (1..600i64, prop::sample::select(&[DisputeStatus::Inquiry, DisputeStatus::Open, DisputeStatus::Won]))
            .prop_map(|(amount, status)| Step::Dispute(amount, status)),
        6 => (0..3u128, prop::sample::select(&[Open, Processing, Closed, Paid, Paid, Paid])).prop_map(|(id, status)| Step::Callback(id, status)),
        3 => prop::option::of(1..PRICE).prop_map(Step::Refund),
        5 => (any::<Option<prop::sample::Index>>(), 1..PRICE, refund_status).prop_map(|(which, amount, status)| Step::RefundNotice(which, amount, status)),
        4 => prop::sample::select(others.to_vec()).prop_map(Step::Other),
    ]
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn no_more_goes_back_than_came_and_an_order_is_used_or_refunded_once(
        amounts in prop::array::uniform3(prop_oneof![4 => Just(PRICE), 1 => 1..1000i64]),
        steps in prop::collection::vec(step(), 0..60),
    ) {
        let mut order = Order::default();
        order.apply(placed());
        let mut held = BTreeMap::<PaymentId, i64>::new();
        let mut refunds = Vec::<Refund>::new();
        let mut payments = 0;
        let mut paying = None;
        let mut endings = 0;
        let mut uses = 0;
        let mut is_refunded = false;

        for (number, step) in (100..).zip(steps) {
            let action = match step {
                Step::Start => OrderAction::StartPayment { payment_id: id(payments), provider: "sandbox".into(), account: None, holder_id: None },
                Step::Callback(payment, status) => {
                    let received = Some(pounds(amounts[payment as usize]));
                    report("sandbox", PaymentStatusUpdate { received, ..PaymentStatusUpdate::new(id(payment), status) })
                }
                Step::Refund(amount) => refund(number, amount),
                Step::RefundNotice(which, amount, status) => {
                    let known = which.filter(|_| !refunds.is_empty()).map(|which| *which.get(&refunds));
                    let Refund { id, payment_id, money } = known.unwrap_or(Refund { id: id(number), payment_id: id(0), money: pounds(amount) });
                    let refunds = vec![RefundStatusUpdate { id, amount: money.amount, status, reason: None }];
                    report("sandbox", PaymentStatusUpdate { refunds, ..PaymentStatusUpdate::new(payment_id, PaymentStatus::Open) })
                }
                Step::Retry => OrderAction::RetryRefunds { id: id(number << 8), providers: &["sandbox"] },
                Step::Settle => OrderAction::SettleRefunds { id: id(number << 8), sale: SaleState::On },
                Step::Discard(_) if refunds.is_empty() => continue,
                Step::Discard(which) => OrderAction::DiscardRefund(which.get(&refunds).id),
                Step::Dispute(amount, status) => {
                    let disputes = vec![DisputeStatusUpdate { id: id(1), amount, status }];
                    report("sandbox", PaymentStatusUpdate { disputes, ..PaymentStatusUpdate::new(id(0), PaymentStatus::Open) })
                }
                Step::Other(action) => action,
            };
            let command = OrderCommand { action, now: moment((number as i64 - 100) * 3) };
            for event in execute(&mut order, command.clone()).unwrap_or_default() {
                prop_assert_eq!(&serde_json::from_str::<OrderEvent>(&serde_json::to_string(&event)?)?, &event);
                match event.change {
                    OrderChange::OrderPaymentStarted { .. } => payments += 1,
                    OrderChange::OrderPaid { payment_id: Some(payment) } => {
                        prop_assert_eq!((held.insert(payment, PRICE), amounts[payment.0.as_u128() as usize]), (None, PRICE));
                        paying = Some(payment);
                        endings += 1;
                    }
                    OrderChange::OrderSurplusReceived { payment_id, received, .. } => prop_assert_eq!(held.insert(payment_id, received.amount), None),
                    OrderChange::OrderRefundRequested { refund, .. } => {
                        prop_assert!(refund.money.amount > 0);
                        refunds.push(refund);
                    }
                    OrderChange::OrderRefundConfirmed { refund } => *held.entry(refund.payment_id).or_default() -= refund.money.amount,
                    OrderChange::OrderRefundFailed { refund, was_confirmed: true, .. } => *held.entry(refund.payment_id).or_default() += refund.money.amount,
                    OrderChange::OrderRefunded { returns_unit, .. } => {
                        prop_assert_eq!((held[&paying.unwrap()], returns_unit, is_refunded), (0, uses == 0, false));
                        is_refunded = true;
                    }
                    OrderChange::OrderRedeemed { value, .. } => {
                        prop_assert!(value > 0 && value <= held[&paying.unwrap()] && !is_refunded);
                        uses += 1;
                    }
                    OrderChange::OrderRedemptionUndone { .. } => uses -= 1,
                    OrderChange::OrderCancelled | OrderChange::OrderExpired => endings += 1,
                    _ => {}
                }
                prop_assert!(held.values().all(|left| *left >= 0) && endings <= 1 && (0..=1).contains(&uses));
            }
            let shares = order.placed().unwrap().ledger.shares();
            let divided = shares.iter().map(|it| it.earned + it.unused.unwrap_or(0) + it.owed + it.disputed).sum::<i64>();
            prop_assert_eq!(divided, held.values().sum::<i64>());
            prop_assert!(shares.iter().all(|it| it.owed >= 0 && (it.earned >= 0 || it.disputed > 0)));
            if uses == 0 && order.placed().unwrap().status != OrderStatus::Voided {
                prop_assert!(shares.iter().all(|it| it.earned <= 0), "nothing is earned before a redemption");
            }
            if matches!(command.action, OrderAction::Report { .. }) {
                prop_assert_eq!(order.decide(command).unwrap_or_default(), []);
            }
            order = serde_json::from_str(&serde_json::to_string(&order)?)?;
        }
    }
}
