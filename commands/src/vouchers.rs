//! Putting vouchers on sale.

use plaza_domain::notice::Topic;
use plaza_domain::place::Place;
use plaza_domain::staff::StaffRole;
use plaza_domain::stock::{Quota, Stock, StockCommand};
use plaza_domain::version::{self, OnlyIf};
use plaza_domain::voucher::{Terms, TermsChange, Voucher, VoucherCommand};
use plaza_domain::{Caller, PlaceId, VoucherId};
use plaza_eventsourcing::Decide;
use plaza_eventsourcing::postgres::Pool;
use uuid::Uuid;

use crate::{CommandResult, Context, Engine, UnitOfWork, UseCases, notices, staff};

#[derive(Clone)]
pub struct Vouchers {
    engine: Engine,
    pool: Pool,
}

#[derive(Clone, Debug)]
pub struct NewVoucher {
    pub place_id: PlaceId,
    pub terms: Terms,
    pub quota: Option<Quota>,
}

#[derive(Clone, Debug, Default)]
pub struct VoucherChange {
    pub terms: TermsChange,
    pub stock: Option<u32>,
    pub per_user_limit: Option<u32>,
}

impl UseCases {
    pub fn vouchers(&self) -> &Vouchers {
        self.shared(|with| Vouchers { engine: with.engine.clone(), pool: with.log.pool().clone() })
    }
}

impl Vouchers {
    pub async fn create(&self, context: Context, caller: Caller, new: NewVoucher) -> CommandResult<VoucherId> {
        let id = VoucherId(Uuid::now_v7());
        let NewVoucher { place_id, terms, quota } = new;
        // A new voucher sets a price too. An admin or an API key creates one on the owner's behalf.
        let past_owners = match StaffRole::evident(caller, place_id) {
            Some(_) => Vec::new(),
            None => staff::past_owners(&self.pool, place_id).await?,
        };
        self.engine
            .run(context, move |work| {
                staff::require(work, caller, place_id, StaffRole::Staff)?;
                let create = VoucherCommand::Create { place_id, terms: terms.clone(), counted: quota.is_some() };
                work.create::<Voucher>(id, create)?;
                work.read::<Place>(place_id)?.open()?;
                if let Some(quota) = quota {
                    work.create::<Stock>(id, StockCommand::Open(quota))?;
                }
                let owners = staff::other_owners(work, place_id, &past_owners, caller.id)?;
                let topic =
                    Topic::PriceSet { voucher_id: id, title: terms.title.clone(), old_price: None, price: terms.price };
                notices::give(work, &owners, topic)?;
                Ok(id)
            })
            .await
    }

    /// Changes a voucher's terms or stock. Existing orders keep their price and their payment deadline.
    pub async fn change(
        &self,
        context: Context,
        caller: Caller,
        id: VoucherId,
        only_if: OnlyIf,
        change: VoucherChange,
    ) -> CommandResult<VoucherId> {
        let VoucherChange { terms, stock, per_user_limit } = change;
        let mut past_owners = Vec::new();
        if terms.price.is_some() || terms.currency.is_some() {
            let place = move |work: &mut UnitOfWork<'_>| Ok(work.read::<Voucher>(id)?.place_id()?);
            past_owners =
                staff::past_owners(&self.pool, self.engine.run(context.metadata.into(), place).await?.value).await?;
        }
        self.engine
            .run(context, move |work| {
                let place_id = work.read::<Voucher>(id)?.place_id()?;
                staff::require(work, caller, place_id, StaffRole::Staff)?;
                if only_if.is_some() {
                    let quota = work.read::<Stock>(id)?.quota();
                    version::require(&only_if, "voucher", work.read::<Voucher>(id)?.terms()?.edit_version(quota))?;
                }
                let voucher = work.read::<Voucher>(id)?;
                let old_price = voucher.terms()?.price;
                let events = voucher.decide(VoucherCommand::Change(terms.clone()))?;
                if let Some(new) = events.last().map(|event| event.terms()).filter(|new| new.price != old_price) {
                    let owners = staff::other_owners(work, place_id, &past_owners, caller.id)?;
                    let topic = Topic::PriceSet {
                        voucher_id: id,
                        title: new.title.clone(),
                        old_price: Some(old_price),
                        price: new.price,
                    };
                    notices::give(work, &owners, topic)?;
                }
                work.record::<Voucher>(id, events)?;
                if stock.is_some() || per_user_limit.is_some() {
                    work.execute::<Stock>(id, StockCommand::Change { stock, per_user_limit })?;
                }
                Ok(id)
            })
            .await
    }

    /// Raises a voucher's stock by a number of units, whatever the stock is now.
    pub async fn add_stock(
        &self,
        context: Context,
        caller: Caller,
        id: VoucherId,
        quantity: u32,
    ) -> CommandResult<VoucherId> {
        let unit = move |work: &mut UnitOfWork<'_>| {
            let place_id = work.read::<Voucher>(id)?.place_id()?;
            staff::require(work, caller, place_id, StaffRole::Staff)?;
            work.execute::<Stock>(id, StockCommand::Add { quantity }).map(|_| id)
        };
        self.engine.run(context, unit).await
    }
}
