//! Entering draws and waiting lists, holding draws, and serving those who wait.

use plaza_clock::Clock;
use plaza_domain::stock::{Stock, StockCommand};
use plaza_domain::voucher::Voucher;
use plaza_domain::{Caller, UserId, VoucherId};
use plaza_eventsourcing::Site;

use crate::account_deletion::Erasure;
use crate::{Abort, CommandResult, Context, Engine, UnitOfWork, UseCases, stock};

#[derive(Clone)]
pub struct Entries {
    engine: Engine,
    /// The same engine, with the queue that a rush may fill.
    rush: Engine,
    clock: Clock,
    site: Site,
}

impl UseCases {
    pub fn entries(&self) -> &Entries {
        self.shared(|with| Entries {
            engine: with.engine.clone(),
            rush: with.engine.for_rushes(),
            clock: with.clock.clone(),
            site: with.site.clone(),
        })
    }
}

/// Returns a draw's seed. It derives from the site's secret, so it needs to be stored nowhere until it is published.
pub(crate) fn seed(site: &Site, id: VoucherId) -> String {
    String::from_iter([0, 1].map(|half| format!("{:032x}", site.digest("draw seed", &[id.0.as_bytes(), &[half]]))))
}

impl Entries {
    /// Enters a sale's draw, or joins its waiting list. Returns the ticket, if the draw is still to be held.
    pub async fn enter(&self, context: Context, caller: Caller, id: VoucherId) -> CommandResult<Option<u32>> {
        let now = crate::now(&self.clock);
        let unit = move |work: &mut UnitOfWork<'_>| {
            let offer = stock::offer(work, id, now)?;
            let voucher = work.read::<Voucher>(id)?;
            voucher.admit(caller, now.at)?;
            let is_draw_open = voucher.terms()?.draw_closes_at > Some(now.at);
            stock::take(work, id, offer, StockCommand::Enter { user_id: caller.id, is_draw_open })?;
            Ok(work.read::<Stock>(id)?.ticket_for(caller.id))
        };
        self.rush.run(context, unit).await
    }

    /// Leaves a draw or a waiting list. Leaving again changes nothing.
    pub async fn withdraw(&self, context: Context, user_id: UserId, id: VoucherId) -> CommandResult<bool> {
        let unit = move |work: &mut UnitOfWork<'_>| {
            work.read::<Voucher>(id)?.terms()?;
            work.execute::<Stock>(id, StockCommand::Withdraw(user_id))
        };
        self.engine.run(context, unit).await
    }

    /// Holds a sale's draw if its entries have closed and it is on sale, and gives free units to some of those who
    /// wait. Returns whether more can be served.
    pub async fn serve(&self, context: Context, id: VoucherId) -> CommandResult<bool> {
        let now = crate::now(&self.clock);
        let seed = seed(&self.site, id);
        let unit = move |work: &mut UnitOfWork<'_>| {
            let voucher = work.read::<Voucher>(id)?.clone();
            let has_closed = voucher.terms()?.draw_closes_at.is_some_and(|closes_at| closes_at <= now.at);
            // If the seed came out while no unit can be given, a merchant could see the winners before deciding to go on.
            let is_due = has_closed && stock::open_offer(work, &voucher, now)?.is_some();
            stock::change(work, id, &voucher, is_due.then(|| StockCommand::HoldDraw { seed: seed.clone() }), now)
        };
        self.engine.run(context, unit).await
    }
}

/// Withdraws an entry of a deleted account.
pub fn erase_entry(work: &mut UnitOfWork<'_>, erasure: Erasure) -> Result<(), Abort> {
    work.execute::<Stock>(erasure.id.into(), StockCommand::Withdraw(erasure.user_id)).map(drop)
}
