//! Putting vouchers on sale.

use plaza_domain::place::Place;
use plaza_domain::staff::StaffRole;
use plaza_domain::stock::{Quota, Stock, StockCommand};
use plaza_domain::version::{self, OnlyIf};
use plaza_domain::voucher::{Terms, TermsChange, Voucher, VoucherCommand};
use plaza_domain::{Caller, PlaceId, VoucherId};
use uuid::Uuid;

use crate::{CommandResult, Context, Engine, UnitOfWork, UseCases, staff};

#[derive(Clone)]
pub struct Vouchers {
    engine: Engine,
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
        self.shared(|with| Vouchers { engine: with.engine.clone() })
    }
}

impl Vouchers {
    pub async fn create(&self, context: Context, caller: Caller, new: NewVoucher) -> CommandResult<VoucherId> {
        let id = VoucherId(Uuid::now_v7());
        let NewVoucher { place_id, terms, quota } = new;
        self.engine
            .run(context, move |work| {
                staff::require(work, caller, place_id, StaffRole::Staff)?;
                let create = VoucherCommand::Create { place_id, terms: terms.clone(), counted: quota.is_some() };
                work.create::<Voucher>(id, create)?;
                work.read::<Place>(place_id)?.open()?;
                if let Some(quota) = quota {
                    work.create::<Stock>(id, StockCommand::Open(quota))?;
                }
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
        self.engine
            .run(context, move |work| {
                let place_id = work.read::<Voucher>(id)?.place_id()?;
                staff::require(work, caller, place_id, StaffRole::Staff)?;
                if only_if.is_some() {
                    let quota = work.read::<Stock>(id)?.quota();
                    version::require(&only_if, "voucher", work.read::<Voucher>(id)?.terms()?.edit_version(quota))?;
                }
                work.execute::<Voucher>(id, VoucherCommand::Change(terms.clone()))?;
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
