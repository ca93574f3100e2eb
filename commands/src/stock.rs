//! Changes to a voucher's stock. Each one first begins the sale's present round, and afterwards hands the free units to
//! those who wait, all in one commit.

use cqrs_es::Aggregate;
use plaza_domain::merchant_terms::MerchantTerms;
use plaza_domain::order::{Order, OrderAction, OrderCommand};
use plaza_domain::place::Place;
use plaza_domain::stock::{Award, Stock, StockCommand, StockEvent};
use plaza_domain::time::Moment;
use plaza_domain::voucher::{Offer, Voucher, VoucherError};
use plaza_domain::{OrderId, VoucherId};
use plaza_eventsourcing::Decide;
use uuid::Uuid;

use crate::{Abort, UnitOfWork};

/// How many people one unit of work serves. A scheduler serves the rest, and no one else can buy meanwhile.
const SERVED_AT_ONCE: usize = 500;

/// Returns what a buyer would get now, or refuses if the voucher is not on sale.
pub(crate) fn offer(work: &mut UnitOfWork<'_>, id: VoucherId, now: Moment) -> Result<Offer, Abort> {
    let offer = work.read::<Voucher>(id)?.offer(now.at)?;
    if work.read::<Place>(offer.place_id)?.is_closed() {
        return Err(VoucherError::Ended.into());
    }
    with_commission(work, offer)
}

fn with_commission(work: &mut UnitOfWork<'_>, offer: Offer) -> Result<Offer, Abort> {
    Ok(Offer { commission: work.read::<MerchantTerms>(MerchantTerms::ID)?.commission(offer.place_id), ..offer })
}

/// Like [`offer`], but returns `None` if the voucher is not on sale.
pub(crate) fn open_offer(work: &mut UnitOfWork<'_>, voucher: &Voucher, now: Moment) -> Result<Option<Offer>, Abort> {
    let is_open = !work.read::<Place>(voucher.place_id()?)?.is_closed();
    voucher.offer(now.at).ok().filter(|_| is_open).map(|offer| with_commission(work, offer)).transpose()
}

/// Runs a command that frees no unit. Returns the stock's round, which an order of these units must record.
pub(crate) fn take(
    work: &mut UnitOfWork<'_>,
    id: VoucherId,
    offer: Offer,
    command: StockCommand,
) -> Result<Offer, Abort> {
    let stock = work.read::<Stock>(id)?;
    let round = stock.round().max(offer.round);
    let events = match offer.round.filter(|_| round > stock.round()) {
        Some(round) => {
            let mut draft = Draft::of(stock);
            draft.run(StockCommand::Renew(round))?;
            draft.run(command)?;
            draft.events
        }
        None => stock.decide(command)?,
    };
    work.record::<Stock>(id, events)?;
    Ok(Offer { round, ..offer })
}

/// Runs commands that may free units. `voucher` is as it will be after this unit of work. Returns whether more people can
/// be served than this unit of work has.
pub(crate) fn change(
    work: &mut UnitOfWork<'_>,
    id: VoucherId,
    voucher: &Voucher,
    commands: impl IntoIterator<Item = StockCommand>,
    now: Moment,
) -> Result<bool, Abort> {
    let offer = open_offer(work, voucher, now)?;
    let mut draft = Draft::of(work.read::<Stock>(id)?);
    for command in offer.and_then(|offer| offer.round).map(StockCommand::Renew).into_iter().chain(commands) {
        draft.run(command)?;
    }
    for offer in std::iter::repeat_n(offer, SERVED_AT_ONCE).flatten() {
        if !draft.stock.can_award() {
            break;
        }
        draft.run(StockCommand::AwardNext(OrderId(Uuid::now_v7())))?;
        if let Some(&StockEvent::StockReserved { user_id, order_id, pick, .. }) = draft.events.last() {
            let awarded = Some(if pick.is_some() { Award::Draw } else { Award::WaitingList });
            let offer = Offer { round: draft.stock.round(), ..offer };
            let action = OrderAction::Place { user_id, voucher_id: id, offer, quantity: 1, awarded };
            work.create::<Order>(order_id, OrderCommand { action, now })?;
        }
    }
    work.record::<Stock>(id, draft.events)?;
    Ok(offer.is_some() && draft.stock.can_award())
}

/// Like [`change`], for a unit of work that leaves the voucher as it is.
pub(crate) fn run(work: &mut UnitOfWork<'_>, id: VoucherId, command: StockCommand, now: Moment) -> Result<bool, Abort> {
    let voucher = work.read::<Voucher>(id)?.clone();
    voucher.terms()?;
    change(work, id, &voucher, [command], now)
}

/// A copy of a stock that takes several commands in turn, since a unit of work can change an aggregate only once.
struct Draft {
    stock: Stock,
    events: Vec<StockEvent>,
}

impl Draft {
    fn of(stock: &Stock) -> Self {
        Self { stock: stock.clone(), events: Vec::new() }
    }

    fn run(&mut self, command: StockCommand) -> Result<(), Abort> {
        for event in self.stock.decide(command)? {
            self.stock.apply(event.clone());
            self.events.push(event);
        }
        Ok(())
    }
}
