//! Settling with merchants: their terms, transfers, the closing of months, and differences in bills.

use async_trait::async_trait;
use plaza_domain::chain::Chains;
use plaza_domain::difference::{Difference, DifferenceEvent};
use plaza_domain::merchant_terms::{AccountProvider, MerchantTerms, MerchantTermsEvent};
use plaza_domain::month::Months;
use plaza_domain::place::Place;
use plaza_domain::time::Day;
use plaza_domain::transfer::{MAX_USES_OF_REFERENCE, Transfer, TransferCommand, TransferDetails};
use plaza_domain::{Caller, Commission, DifferenceId, Invalid, PlaceId, Refusal, TransferId};
use plaza_eventsourcing::Timed;
use plaza_eventsourcing::postgres::Pool;
use plaza_payments::china::{BILLS_KEPT_FOR, in_beijing};
use plaza_payments::{Authorizations, ProviderError};
use serde_json::json;

use crate::{Abort, CommandResult, Context, UnitOfWork, UseCases};

const MAX_TOKEN_BYTES: usize = 128;

const STORE_TOKEN: &str = "
    INSERT INTO merchant_authorizations SELECT * FROM jsonb_populate_record(NULL::merchant_authorizations, $1)
    ON CONFLICT (provider, account) DO UPDATE SET token = excluded.token";

/// Makes one day's bills due, for each account whose bills are fetched.
const FETCH_BILLS: &str = "
    INSERT INTO provider_bills (provider, account, day, due_at)
    SELECT DISTINCT provider, account, ($1->>'day')::date, ($1->>'now')::timestamptz FROM provider_bills
    WHERE provider = $1->>'provider' AND (account = '' OR due_at IS NOT NULL)
    ON CONFLICT (provider, account, day) DO UPDATE SET due_at = excluded.due_at";

/// A merchant's own account at a provider.
#[derive(Clone, Debug)]
pub struct MerchantAccount {
    number: String,
    token: Option<String>,
}

impl MerchantAccount {
    pub fn new(provider: AccountProvider, number: &str, token: Option<&str>) -> Result<Self, Invalid> {
        let number = provider.account(number)?;
        let token = token.map(str::trim).filter(|token| !token.is_empty());
        let is_token = |token: &str| token.len() <= MAX_TOKEN_BYTES && token.bytes().all(|it| it.is_ascii_graphic());
        match provider {
            AccountProvider::Alipay if !token.is_some_and(is_token) => {
                Err(Invalid::new("token", "must be the app_auth_token that Alipay gave for this merchant"))
            }
            AccountProvider::Wechat if token.is_some() => Err(Invalid::new("token", "is only for Alipay")),
            _ => Ok(Self { number, token: token.map(str::to_owned) }),
        }
    }
}

/// Reads the merchants' tokens from Postgres.
pub struct StoredAuthorizations(pub Pool);

#[async_trait]
impl Authorizations for StoredAuthorizations {
    async fn token(&self, provider: &str, account: &str) -> Result<Option<String>, ProviderError> {
        let select =
            sqlx::query_scalar("SELECT token FROM merchant_authorizations WHERE provider = $1 AND account = $2");
        let found = select.bind(provider).bind(account).fetch_optional(&self.0).timed().await;
        found.map_err(|error| ProviderError::Unavailable(error.to_string()))
    }
}

/// A closed place counts, because it may still be owed money.
fn require_place(work: &mut UnitOfWork<'_>, id: PlaceId) -> Result<(), Abort> {
    let place = work.read::<Place>(id)?;
    if place.is_closed() { Ok(()) } else { Ok(place.existing().map(drop)?) }
}

impl UseCases {
    pub async fn set_site_commission(&self, context: Context, bps: Commission) -> CommandResult<()> {
        let unit = move |work: &mut UnitOfWork<'_>| {
            work.execute::<MerchantTerms>(MerchantTerms::ID, MerchantTermsEvent::SiteCommissionSet { bps }).map(drop)
        };
        self.resources().engine.run(context, unit).await
    }

    /// Sets the commission on a place's later orders. With `None`, it is the site's.
    pub async fn set_commission(
        &self,
        context: Context,
        place_id: PlaceId,
        bps: Option<Commission>,
    ) -> CommandResult<PlaceId> {
        let unit = move |work: &mut UnitOfWork<'_>| {
            require_place(work, place_id)?;
            let change = MerchantTermsEvent::PlaceCommissionSet { place_id, bps };
            work.execute::<MerchantTerms>(MerchantTerms::ID, change).map(|_| place_id)
        };
        self.resources().engine.run(context, unit).await
    }

    /// Sets the account that takes a place's later payments. A token outlives this, because refunds need it.
    pub async fn set_merchant_account(
        &self,
        context: Context,
        place_id: PlaceId,
        provider: AccountProvider,
        account: Option<MerchantAccount>,
    ) -> CommandResult<PlaceId> {
        let unit = move |work: &mut UnitOfWork<'_>| {
            require_place(work, place_id)?;
            let head = work.read::<Chains>(Chains::ID)?.head_over(place_id)?;
            if head != place_id && account.is_some() {
                let detail = format!("a chain has one account; set it for the chain's head, the place {head}");
                return Err(Refusal::Rule { code: "in_chain", detail }.into());
            }
            if let Some(MerchantAccount { number, token: Some(token) }) = &account {
                work.write(STORE_TOKEN, &json!({"provider": provider, "account": number, "token": token}))?;
            }
            let account = account.as_ref().map(|account| account.number.clone());
            let change = MerchantTermsEvent::MerchantAccountSet { place_id, provider, account };
            work.execute::<MerchantTerms>(MerchantTerms::ID, change).map(|_| place_id)
        };
        self.resources().engine.run(context, unit).await
    }

    pub async fn record_transfer(&self, context: Context, details: TransferDetails) -> CommandResult<TransferId> {
        let now = crate::now(&self.resources().clock);
        let unit = move |work: &mut UnitOfWork<'_>| {
            require_place(work, details.place_id)?;
            for id in details.ids() {
                if !work.read::<Transfer>(id)?.is_withdrawn() {
                    return work.execute::<Transfer>(id, (TransferCommand::Record(details.clone()), now)).map(|_| id);
                }
            }
            Err(Invalid::new("reference", format!("has been withdrawn {MAX_USES_OF_REFERENCE} times; use another"))
                .into())
        };
        self.resources().engine.run(context, unit).await
    }

    pub async fn withdraw_transfer(&self, context: Context, id: TransferId) -> CommandResult<bool> {
        let now = crate::now(&self.resources().clock);
        let unit = move |work: &mut UnitOfWork<'_>| work.execute::<Transfer>(id, (TransferCommand::Withdraw, now));
        self.resources().engine.run(context, unit).await
    }

    /// Closes the statements of all months before the present one.
    pub async fn close_months(&self, context: Context) -> CommandResult<bool> {
        let today = crate::now(&self.resources().clock).day;
        self.resources().engine.run(context, move |work| work.execute::<Months>(Months::ID, today)).await
    }

    pub async fn resolve_difference(
        &self,
        context: Context,
        caller: Caller,
        id: DifferenceId,
    ) -> CommandResult<DifferenceId> {
        let resolved = DifferenceEvent::DifferenceResolved { by: Some(caller.id), at: self.resources().clock.now() };
        let unit = move |work: &mut UnitOfWork<'_>| work.execute::<Difference>(id, resolved.clone()).map(|_| id);
        self.resources().engine.run(context, unit).await
    }

    /// Has a provider's bills of one day fetched and matched, also if that was done before.
    pub async fn fetch_bills(&self, context: Context, provider: AccountProvider, day: Day) -> CommandResult<()> {
        let now = self.resources().clock.now();
        let today = in_beijing(now).date_naive();
        if self.resources().providers.get(provider.into()).is_none() {
            return Err(Refusal::from(Invalid::new("provider", "is not set up on this site")).into());
        }
        if !(today - BILLS_KEPT_FOR..today).contains(&day) {
            let reason = format!("must be from {} to yesterday, in Beijing time", today - BILLS_KEPT_FOR);
            return Err(Refusal::from(Invalid::new("day", reason)).into());
        }
        let argument = json!({"provider": provider, "day": day, "now": now});
        self.resources().engine.run(context, move |work| work.write(FETCH_BILLS, &argument)).await
    }
}
