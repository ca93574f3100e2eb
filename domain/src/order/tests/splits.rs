//! Orders whose payment went to the merchant's own account.

use proptest::sample::Index;

use super::*;
use crate::Commission;

const DAY_SECS: i64 = 86_400;
const ACCOUNT: &str = "1900000222";

fn paid_to_merchant(commission_bps: Commission, price: i64, quantity: u32) -> Order {
    let OrderChange::OrderPlaced { pay_by, counted, rights, terms_version, awarded, round, .. } = placed().change
    else {
        unreachable!()
    };
    let changes = [
        OrderChange::OrderPlaced { commission_bps, pay_by, counted, rights, terms_version, awarded, round },
        OrderChange::OrderPaymentStarted {
            payment_id: id(7),
            provider: "sandbox".into(),
            account: Some(ACCOUNT.into()),
            holder_id: None,
        },
        OrderChange::OrderPaid { payment_id: Some(id(7)) },
    ];
    let mut order = Order::default();
    for mut event in changes.map(|change| event(change, 0)) {
        event.purchase.price = pounds(price * i64::from(quantity));
        event.purchase.quantity = quantity;
        order.apply(event);
    }
    order
}

#[test]
fn a_fee_counts_once_for_each_bill_and_not_for_a_refund_that_fails() {
    let mut order = paid();
    run(&mut order, refund(1, Some(200))).unwrap();
    let mut fees_after = |action| {
        run(&mut order, action).unwrap();
        order.placed().unwrap().settlement().pop_first().unwrap().1.fees
    };
    let bill = |refund_id, fee, day: i64| {
        OrderAction::Bill(vec![Billed { payment_id: id(7), refund_id, fee, bill_day: moment(day * DAY_SECS).day }])
    };

    assert_eq!([bill(None, 3, 0), bill(None, 3, 0)].map(&mut fees_after), [3, 3]);
    assert_eq!(fees_after(bill(None, 4, 0)), 4, "a corrected bill replaces the fee");
    assert_eq!(fees_after(bill(None, 2, 1)), 6, "a later bill adds to it");
    assert_eq!(fees_after(bill(Some(id(1)), -1, 1)), 5);
    assert_eq!(fees_after(callback(1, 200, RefundStatus::Failed)), 6);
}

#[derive(Clone, Debug)]
enum Step {
    Redeem(u32),
    Undo,
    Refund(Option<i64>),
    EndRefund(Index, RefundStatus),
    /// The provider makes the pending split, or refuses it.
    EndSplit(bool),
    Wait(i64),
    Other(OrderAction),
}

fn step() -> impl Strategy<Value = Step> {
    let status = prop::sample::select(&[RefundStatus::Confirmed, RefundStatus::Confirmed, RefundStatus::Failed]);
    prop_oneof![
        4 => (1..3u32).prop_map(Step::Redeem),
        1 => Just(Step::Undo),
        3 => prop::option::weighted(0.9, 1..300i64).prop_map(Step::Refund),
        3 => (any::<Index>(), status).prop_map(|(which, status)| Step::EndRefund(which, status)),
        6 => prop::bool::weighted(0.9).prop_map(Step::EndSplit),
        2 => (0..15 * DAY_SECS).prop_map(Step::Wait),
        1 => Just(Step::Other(void(7))),
    ]
}

/// What the provider knows.
#[derive(Default)]
struct Provider {
    refunds: Vec<Refund>,
    refunded: i64,
    seen: Vec<SplitId>,
    held_by_site: i64,
    is_released: bool,
    has_refused: bool,
}

impl Provider {
    fn note(&mut self, change: &OrderChange) {
        match *change {
            OrderChange::OrderRefundRequested { refund, .. } => self.refunds.push(refund),
            OrderChange::OrderRefundConfirmed { refund } => self.refunded += refund.money.amount,
            OrderChange::OrderRefundFailed { refund, was_confirmed: true, .. } => self.refunded -= refund.money.amount,
            OrderChange::OrderSplitRequested { split } => {
                assert!(!self.seen.contains(&split.id) && (split.amount > 0 || split.kind == SplitKind::Final));
                assert!(!self.is_released || matches!(split.kind, SplitKind::Reversal { .. }), "nothing is frozen");
                self.seen.push(split.id);
            }
            OrderChange::OrderSplitMade { split: Split { amount, kind, .. } } => {
                self.held_by_site += if matches!(kind, SplitKind::Reversal { .. }) { -amount } else { amount };
                self.is_released |= kind == SplitKind::Final;
            }
            OrderChange::OrderSplitFailed { .. } => self.has_refused = true,
            _ => {}
        }
    }
}

fn action_of(step: Step, number: u128, order: &Placed, provider: &Provider) -> OrderAction {
    match step {
        Step::Redeem(units) => redeem_units(units, id(number)),
        Step::Undo => undo(order.ledger.units.uses().next().and_then(|used| used.id)),
        Step::Refund(amount) => {
            let OrderAction::Refund { request, sale } = refund(number, amount) else { unreachable!() };
            OrderAction::Refund { request: RefundRequest { even_if_redeemed: true, ..request }, sale }
        }
        Step::EndRefund(which, status) if !provider.refunds.is_empty() => {
            let Refund { id, payment_id, money } = *which.get(&provider.refunds);
            let refunds = vec![RefundStatusUpdate { id, amount: money.amount, status, reason: None }];
            let update = PaymentStatusUpdate::new(payment_id, PaymentStatus::Paid);
            report("sandbox", PaymentStatusUpdate { refunds, account: Some(ACCOUNT.into()), ..update })
        }
        Step::EndSplit(is_made) => order.splits.pending().map_or(OrderAction::SplitIfDue, |(split, _)| {
            let outcome = if is_made {
                SplitOutcome::Made { amount: split.amount }
            } else {
                SplitOutcome::Failed { reason: None }
            };
            OrderAction::EndSplit { id: split.id, outcome }
        }),
        Step::Other(action) => action,
        Step::EndRefund(..) | Step::Wait(_) => OrderAction::SplitIfDue,
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn every_fen_is_accounted_for_and_the_site_ends_with_its_commission_and_no_more(
        bps in 0..3000i64,
        price in 1..1000i64,
        quantity in 1..5u32,
        steps in prop::collection::vec(step(), 0..40),
    ) {
        let commission = Commission::new(bps).unwrap();
        let paid = price * i64::from(quantity);
        let mut order = paid_to_merchant(commission, price, quantity);
        let mut provider = Provider::default();
        let mut secs = 9;
        let ending = std::iter::repeat_n([Step::Wait(30 * DAY_SECS), Step::EndSplit(true)], 12).flatten();

        for (number, step) in (100..).zip(steps.into_iter().chain(ending)) {
            secs += if let Step::Wait(more) = step { more } else { 1 };
            let action = action_of(step, number, order.placed().unwrap(), &provider);
            let events = execute(&mut order, OrderCommand { action, now: moment(secs) }).unwrap_or_default();
            events.iter().for_each(|event| provider.note(&event.change));

            let totals = order.placed().unwrap().settlement().pop_first().unwrap().1;
            prop_assert_eq!((totals.paid, totals.refunded), (paid, provider.refunded));
            prop_assert_eq!(paid, totals.refunded + totals.commission + totals.payable() + totals.unused + totals.owed);
            prop_assert!((0..=commission.on(paid)).contains(&provider.held_by_site));
            order = serde_json::from_str(&serde_json::to_string(&order)?)?;
        }

        let placed = order.placed().unwrap();
        let totals = placed.settlement().pop_first().unwrap().1;
        prop_assert_eq!((placed.splits.pending(), placed.split_due_at()), (None, None));
        prop_assert!(provider.is_released || provider.has_refused || totals.earned + totals.unused == 0);
        // What the site has not been able to split off is left for the merchant to pay.
        prop_assert_eq!(totals.payable() - totals.settled, (provider.held_by_site - totals.commission).min(0));
        if !provider.has_refused {
            prop_assert!(provider.held_by_site <= commission.on(totals.earned + totals.unused));
        }
    }
}
