//! Orders of several units.

use proptest::sample::Index;

use super::*;

const UNITS: u32 = 5;

fn paid_for_five(rights: Rights) -> Order {
    let placed = OrderChange::OrderPlaced {
        commission_bps: Default::default(),
        pay_by: at(DEADLINE),
        counted: true,
        rights,
        terms_version: 1,
        awarded: None,
        round: None,
    };
    let mut order = Order::default();
    for mut event in [event(placed, 0), started(), event(OrderChange::OrderPaid { payment_id: Some(id(7)) }, 2)] {
        event.purchase.quantity = UNITS;
        order.apply(event);
    }
    order
}

fn return_units(refund_id: u128, units: u32) -> OrderAction {
    let OrderAction::Refund { request, sale } = refund(refund_id, None) else { unreachable!() };
    OrderAction::Refund { request: RefundRequest { units: Some(units), ..request }, sale }
}

/// Returns what is earned, unused and owed.
fn shares(order: &Order) -> [i64; 3] {
    let shares = order.placed().unwrap().ledger.shares()[0];
    [shares.earned, shares.unused.unwrap_or(0), shares.owed]
}

#[test]
fn a_failed_refund_of_one_unit_stays_owed_whatever_happens_to_the_others() {
    let mut order = paid_for_five(Rights::default());
    run(&mut order, return_units(1, 1)).unwrap();
    run(&mut order, callback(1, 100, RefundStatus::Failed)).unwrap();

    run(&mut order, return_units(2, 1)).unwrap();
    run(&mut order, callback(2, 100, RefundStatus::Confirmed)).unwrap();
    assert_eq!(shares(&order), [0, 300, 100]);

    run(&mut order, refund(3, None)).unwrap();
    run(&mut order, callback(3, 400, RefundStatus::Failed)).unwrap();
    run(&mut order, redeem()).unwrap();
    assert_eq!(shares(&order), [100, 200, 100]);
}

#[test]
fn only_unused_units_are_refunded_when_they_lapse_and_only_once() {
    let rights = Rights { valid_until: Some(at(100)), refund_on_lapse: true, ..Rights::default() };
    let mut order = paid_for_five(rights);
    run(&mut order, redeem_units(2, id(SPARE))).unwrap();
    let mut lapse = |secs, until| {
        let present = Rights { valid_until: Some(at(until)), ..rights };
        let action = OrderAction::RefundIfLapsed { base_id: id(1), present };
        execute(&mut order, OrderCommand { action, now: moment(secs) }).unwrap().len()
    };

    assert_eq!([lapse(99, 100), lapse(100, 200), lapse(200, 200), lapse(201, 200)], [0, 0, 2, 0]);
    assert_eq!((shares(&order), order.placed().unwrap().status), ([200, 0, 300], OrderStatus::Redeemed));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn no_unit_is_spent_twice_and_the_money_adds_up(
        steps in prop::collection::vec((0..9, 1..4u32, any::<Index>()), 0..40),
    ) {
        let mut order = paid_for_five(Rights::default());
        let mut refunds = Vec::<Refund>::new();
        let mut released = 0;
        let mut confirmed = 0;

        for (number, (kind, units, index)) in (100..).zip(steps) {
            let redemptions = &order.placed().unwrap().ledger.units.redemptions;
            let action = match kind {
                0 | 1 => redeem_units(units, id(number)),
                2 if !redemptions.is_empty() => undo(index.get(redemptions).id),
                3 => return_units(number, units),
                4 => refund(number, Some(i64::from(units) * 37).filter(|_| units > 1)),
                5 | 6 if !refunds.is_empty() => {
                    let status = if kind == 5 { RefundStatus::Confirmed } else { RefundStatus::Failed };
                    callback(index.get(&refunds).id.0.as_u128(), index.get(&refunds).money.amount, status)
                }
                7 => OrderAction::RetryRefunds { id: id(number << 8), providers: &["sandbox"] },
                8 if units == 1 => void(10),
                _ => continue,
            };
            for event in order.decide(OrderCommand { action, now: moment(9) }).unwrap_or_default() {
                released += order.placed().unwrap().units_given_back(&event.change);
                match event.change {
                    OrderChange::OrderRefundRequested { refund, .. } => refunds.push(refund),
                    OrderChange::OrderRefundConfirmed { refund } => confirmed += refund.money.amount,
                    OrderChange::OrderRefundFailed { refund, was_confirmed: true, .. } => confirmed -= refund.money.amount,
                    OrderChange::OrderRedeemed { value, units, .. } => prop_assert!(value <= 100 * i64::from(units)),
                    _ => {}
                }
                order.apply(event);
            }
            let placed = order.placed().unwrap();
            let redeemed = placed.ledger.units.redeemed();
            let is_open = matches!(placed.status, OrderStatus::Paid | OrderStatus::Redeemed);
            prop_assert_eq!(redeemed + released + if is_open { placed.ledger.units.unused() } else { 0 }, UNITS);
            let [earned, unused, owed] = shares(&order);
            prop_assert_eq!(earned + unused + owed + confirmed, PRICE);
            prop_assert!(unused >= 0 && owed >= 0 && earned >= 0);
            prop_assert!(!is_open || earned <= 100 * i64::from(redeemed), "only what was redeemed is earned");
        }
    }
}
