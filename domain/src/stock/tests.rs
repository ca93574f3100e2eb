use cqrs_es::test::TestFramework;
use proptest::prelude::*;

use super::*;
use crate::testing::{execute, id, seeded};

fn opened(stock: u32, per_user_limit: u32) -> StockEvent {
    StockEvent::StockOpened(Quota { stock: Some(stock), per_user_limit })
}

fn reserved(user: u128) -> StockEvent {
    StockEvent::StockReserved { user_id: id(user), order_id: id(user), quantity: 1, awarded: false, pick: None }
}

fn reserve(user: u128) -> StockCommand {
    StockCommand::Reserve { user_id: id(user), order_id: id(user), quantity: 1 }
}

fn release(user: u128) -> StockCommand {
    StockCommand::Release { user_id: id(user), order_id: id(user), quantity: 1, round: None }
}

fn drawn(seed: &str, stock: u32, entrants: u128) -> Stock {
    let mut sale = Stock::default();
    let quota = Quota { stock: Some(stock), per_user_limit: 1 };
    execute(&mut sale, StockCommand::OpenDraw { quota, commitment: commitment(seed) }).unwrap();
    for user in 1..=entrants {
        execute(&mut sale, StockCommand::Enter { user_id: id(user), is_draw_open: true }).unwrap();
    }
    execute(&mut sale, StockCommand::HoldDraw { seed: seed.to_owned() }).unwrap();
    sale
}

/// Hands out the free units, and returns who got them.
fn award(sale: &mut Stock) -> Vec<u128> {
    let mut winners = Vec::new();
    while let Some(event) = execute(sale, StockCommand::AwardNext(id(0))).unwrap().pop() {
        if let StockEvent::StockReserved { user_id, .. } = event {
            winners.push(user_id.0.as_u128());
        }
    }
    winners
}

#[test]
fn the_first_and_the_last_to_enter_win_equally_often() {
    let mut wins = [0; 10];
    for seed in 0..2000 {
        award(&mut drawn(&seed.to_string(), 3, 10)).into_iter().for_each(|winner| wins[winner as usize - 1] += 1);
    }
    // Each wins 600 times on average, with a standard deviation of 20.
    assert!(wins.iter().all(|wins| (530..=670).contains(wins)), "{wins:?}");
}

#[test]
fn freed_units_follow_the_drawn_order_and_then_the_waiting_list_and_never_go_to_a_passer_by() {
    let order = award(&mut drawn("seed", 4, 4));
    let mut sale = drawn("seed", 1, 4);
    assert_eq!(award(&mut sale), order[..1]);
    execute(&mut sale, StockCommand::Withdraw(id(order[1]))).unwrap();
    for user in [9, order[1]] {
        execute(&mut sale, StockCommand::Enter { user_id: id(user), is_draw_open: false }).unwrap();
    }

    let mut holder = order[0];
    for next in [order[2], order[3], 9, order[1]] {
        execute(&mut sale, release(holder)).unwrap();
        assert_eq!(sale.decide(reserve(77)), Err(StockError::SoldOut));
        sale = serde_json::from_str(&serde_json::to_string(&sale).unwrap()).unwrap();
        assert_eq!(award(&mut sale), [next]);
        holder = next;
    }
    execute(&mut sale, release(holder)).unwrap();
    assert_eq!(sale.decide(reserve(77)), Ok(vec![reserved(77)]));
}

#[test]
fn the_last_unit_is_sold_once() {
    TestFramework::<Stock>::with(()).given(vec![opened(1, 1)]).when(reserve(1)).then_expect_events(vec![reserved(1)]);
    TestFramework::<Stock>::with(())
        .given(vec![opened(1, 1), reserved(1)])
        .when(reserve(2))
        .then_expect_error(StockError::SoldOut);
}

#[test]
fn a_buyer_at_the_limit_is_told_so_even_when_the_sale_is_sold_out() {
    TestFramework::<Stock>::with(())
        .given(vec![opened(1, 1), reserved(1)])
        .when(reserve(1))
        .then_expect_error(StockError::LimitReached);
}

#[derive(Clone, Debug)]
enum Step {
    Buy(u128),
    GiveBack(prop::sample::Index),
    Restock(u32),
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        6 => (0..8u128).prop_map(Step::Buy),
        3 => any::<prop::sample::Index>().prop_map(Step::GiveBack),
        1 => (0..16u32).prop_map(Step::Restock),
    ]
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn units_sold_and_free_add_up_to_the_stock(
        mut units in 0..12u32,
        limit in 1..4u32,
        steps in prop::collection::vec(step(), 0..120),
    ) {
        let mut stock = Stock::default();
        stock.apply(opened(units, limit));
        let mut sold: Vec<u128> = Vec::new();

        for step in steps {
            match step {
                Step::Buy(user) => {
                    let held = sold.iter().filter(|buyer| **buyer == user).count() as u32;
                    let expected = match () {
                        () if held >= limit => Err(StockError::LimitReached),
                        () if sold.len() as u32 == units => Err(StockError::SoldOut),
                        () => Ok(vec![reserved(user)]),
                    };
                    prop_assert_eq!(&execute(&mut stock, reserve(user)), &expected);
                    sold.extend(expected.is_ok().then_some(user));
                }
                Step::GiveBack(_) if sold.is_empty() => {}
                Step::GiveBack(index) => {
                    let user = sold.swap_remove(index.index(sold.len()));
                    execute(&mut stock, release(user)).unwrap();
                }
                Step::Restock(new) => {
                    let changed = execute(&mut stock, StockCommand::Change { stock: Some(new), per_user_limit: None });
                    prop_assert_eq!(changed.is_ok(), new as usize >= sold.len());
                    units = if changed.is_ok() { new } else { units };
                }
            }
            prop_assert_eq!(sold.len() as u32 + stock.remaining().unwrap(), units);
            // Every step goes through a snapshot, which must lose nothing.
            stock = serde_json::from_str(&serde_json::to_string(&stock).unwrap()).unwrap();
        }
    }
}
