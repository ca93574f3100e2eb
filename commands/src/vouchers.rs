//! Putting vouchers on sale.

use cqrs_es::Aggregate;
use plaza_clock::Clock;
use plaza_domain::image;
use plaza_domain::notice::Topic;
use plaza_domain::place::Place;
use plaza_domain::staff::StaffRole;
use plaza_domain::stock::{Quota, Stock, StockCommand, commitment};
use plaza_domain::time::Moment;
use plaza_domain::version::{self, OnlyIf};
use plaza_domain::voucher::{MAX_IMAGES, Terms, TermsChange, Voucher, VoucherCommand};
use plaza_domain::{Caller, ImageId, PlaceId, Refusal, UserId, VoucherId};
use plaza_eventsourcing::postgres::Pool;
use plaza_eventsourcing::{Decide, Site};
use uuid::Uuid;

use crate::images::Images;
use crate::listing_pictures::adopt;
use crate::{
    Abort, CommandError, CommandResult, Context, Engine, UnitOfWork, UseCases, chains, earlier_answer, entries,
    notices, staff, stock,
};

#[derive(Clone)]
pub struct Vouchers {
    engine: Engine,
    pool: Pool,
    clock: Clock,
    site: Site,
    images: Images,
}

#[derive(Clone, Debug)]
pub struct NewVoucher {
    pub place_id: PlaceId,
    pub terms: Terms,
    pub quota: Option<Quota>,
    pub image_ids: Vec<ImageId>,
}

#[derive(Clone, Debug, Default)]
pub struct VoucherChange {
    pub terms: TermsChange,
    pub stock: Option<u32>,
    pub per_user_limit: Option<u32>,
    pub image_ids: Option<Vec<ImageId>>,
}

/// What a request gives of a voucher's parts that are screened.
struct Listing<'a> {
    description: Option<&'a str>,
    rules: &'a [String],
    image_ids: &'a [ImageId],
}

impl Listing<'_> {
    fn is_empty(&self) -> bool {
        self.description.is_none() && self.rules.is_empty() && self.image_ids.is_empty()
    }
}

impl UseCases {
    pub fn vouchers(&self) -> &Vouchers {
        self.shared(|with| Vouchers {
            engine: with.engine.clone(),
            pool: with.log.pool().clone(),
            clock: with.clock.clone(),
            site: with.site.clone(),
            images: self.images().clone(),
        })
    }
}

impl Vouchers {
    pub async fn create(&self, context: Context, caller: Caller, new: NewVoucher) -> CommandResult<VoucherId> {
        let NewVoucher { place_id, mut terms, quota, image_ids } = new;
        let listing = Listing { description: terms.description.as_deref(), rules: &terms.rules, image_ids: &image_ids };
        if let Err(refusal) = self.screen(context, caller, place_id, listing).await {
            return earlier_answer(&self.engine, context).await?.ok_or(refusal);
        }
        let id = VoucherId(Uuid::now_v7());
        let now = self.clock.now();
        // A sale that is made in the afternoon does not begin with what would have been that morning's round.
        terms.starts_at = terms.starts_at.or(terms.repeat.as_ref().map(|_| now));
        let commitment = terms.draw_closes_at.map(|_| commitment(&entries::seed(&self.site, id)));
        // A new voucher sets a price too. An admin or an API key creates one on the owner's behalf.
        let past_owners = match StaffRole::evident(caller, place_id) {
            Some(_) => Vec::new(),
            None => staff::past_owners(&self.pool, place_id).await?,
        };
        let unit = move |work: &mut UnitOfWork<'_>| {
            staff::require(work, caller, place_id, StaffRole::Staff)?;
            let mut terms = terms.clone().cleaned()?;
            terms.require_quota(quota)?;
            terms.check_draw_time(None, now)?;
            work.read::<Place>(place_id)?.open()?;
            terms.branch_ids.retain(|branch| *branch != place_id);
            chains::require_branches(work, caller, place_id, &terms.branch_ids)?;
            terms.images = adopt(work, caller.id, id.0, &[], &image_ids)?;
            let topic =
                Topic::PriceSet { voucher_id: id, title: terms.title.clone(), old_price: None, price: terms.price };
            work.create::<Voucher>(
                id,
                VoucherCommand::Create { place_id, terms: terms.into(), counted: quota.is_some() },
            )?;
            match (quota, commitment.clone()) {
                (Some(quota), Some(commitment)) => {
                    work.create::<Stock>(id, StockCommand::OpenDraw { quota, commitment })?
                }
                (Some(quota), None) => work.create::<Stock>(id, StockCommand::Open(quota))?,
                (None, _) => {}
            }
            let owners = staff::other_owners(work, place_id, &past_owners, caller.id)?;
            notices::give(work, &owners, topic).map(|()| id)
        };
        self.engine.run(context, unit).await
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
        let VoucherChange { terms, image_ids, .. } = &change;
        let listing = Listing {
            description: terms.description.as_ref().and_then(Option::as_deref),
            rules: terms.rules.as_deref().unwrap_or_default(),
            image_ids: image_ids.as_deref().unwrap_or_default(),
        };
        let changes_price = terms.price.is_some() || terms.currency.is_some();
        let mut past_owners = Vec::new();
        if changes_price || !listing.is_empty() {
            let place = move |work: &mut UnitOfWork<'_>| Ok(work.read::<Voucher>(id)?.place_id()?);
            let place_id = self.engine.run(context.metadata.into(), place).await?.value;
            if let Err(refusal) = self.screen(context, caller, place_id, listing).await {
                return earlier_answer(&self.engine, context).await?.ok_or(refusal);
            }
            past_owners = staff::past_owners(&self.pool, place_id).await?;
        }
        let now = crate::now(&self.clock);
        let unit = move |work: &mut UnitOfWork<'_>| {
            let place_id = work.read::<Voucher>(id)?.place_id()?;
            staff::require(work, caller, place_id, StaffRole::Staff)?;
            let quota = work.read::<Stock>(id)?.quota();
            version::require(&only_if, "voucher", work.read::<Voucher>(id)?.terms()?.edit_version(quota))?;
            let changed = change_terms(work, caller, id, &change, &past_owners, now)?;
            changed.terms()?.require_quota(quota)?;
            change_stock(work, id, &changed, &change, now).map(|()| id)
        };
        self.engine.run(context, unit).await
    }

    /// Raises a voucher's stock by a number of units, whatever the stock is now.
    pub async fn add_stock(
        &self,
        context: Context,
        caller: Caller,
        id: VoucherId,
        quantity: u32,
    ) -> CommandResult<VoucherId> {
        let now = crate::now(&self.clock);
        let unit = move |work: &mut UnitOfWork<'_>| {
            let place_id = work.read::<Voucher>(id)?.place_id()?;
            staff::require(work, caller, place_id, StaffRole::Staff)?;
            stock::run(work, id, StockCommand::Add { quantity }, now).map(|_| id)
        };
        self.engine.run(context, unit).await
    }

    async fn screen(
        &self,
        context: Context,
        caller: Caller,
        place_id: PlaceId,
        listing: Listing<'_>,
    ) -> Result<(), CommandError> {
        if listing.is_empty() {
            return Ok(());
        }
        staff::require_first(&self.engine, context, caller, place_id).await?;
        let Listing { description, rules, image_ids } = listing;
        image::check_list(image_ids, MAX_IMAGES).map_err(Refusal::from)?;
        let rules = rules.join("\n");
        self.images
            .screening
            .listing_texts("voucher", caller.id, &[("description", description), ("rules", Some(&rules))])
            .await?;
        self.images.prepare_for_listing("voucher", caller.id, image_ids).await
    }
}

/// Returns the voucher as it is afterwards.
fn change_terms(
    work: &mut UnitOfWork<'_>,
    caller: Caller,
    id: VoucherId,
    change: &VoucherChange,
    past_owners: &[UserId],
    now: Moment,
) -> Result<Voucher, Abort> {
    let mut voucher = work.read::<Voucher>(id)?.clone();
    let place_id = voucher.place_id()?;
    let old = voucher.terms()?.clone();
    let mut terms = change.terms.clone();
    terms.branch_ids.iter_mut().for_each(|branches| branches.retain(|branch| *branch != place_id));
    terms.images = change.image_ids.as_ref().map(|ids| adopt(work, caller.id, id.0, &old.images, ids)).transpose()?;
    let events = voucher.decide(VoucherCommand::Change(Box::new(terms)))?;
    events.iter().for_each(|event| voucher.apply(event.clone()));
    let new = voucher.terms()?;
    new.check_draw_time(old.draw_closes_at, now.at)?;
    let added = Vec::from_iter(new.branch_ids.iter().copied().filter(|branch| !old.branch_ids.contains(branch)));
    chains::require_branches(work, caller, place_id, &added)?;
    if new.price != old.price {
        let owners = staff::other_owners(work, place_id, past_owners, caller.id)?;
        let topic =
            Topic::PriceSet { voucher_id: id, title: new.title.clone(), old_price: Some(old.price), price: new.price };
        notices::give(work, &owners, topic)?;
    }
    work.record::<Voucher>(id, events)?;
    Ok(voucher)
}

fn change_stock(
    work: &mut UnitOfWork<'_>,
    id: VoucherId,
    voucher: &Voucher,
    change: &VoucherChange,
    now: Moment,
) -> Result<(), Abort> {
    let VoucherChange { stock, per_user_limit, .. } = *change;
    let mut commands = Vec::new();
    if stock.is_some() || per_user_limit.is_some() {
        // Between rounds, the units that the last round sold must not keep the stock from being cut.
        let present = work.read::<Stock>(id)?.quota().and_then(|quota| quota.stock);
        let round = voucher.terms()?.rounds(now.at).next().filter(|_| stock.is_some() && stock < present);
        commands.extend(round.map(|round| StockCommand::Renew(round.day)));
        commands.push(StockCommand::Change { stock, per_user_limit });
    }
    stock::change(work, id, voucher, commands, now).map(drop)
}
