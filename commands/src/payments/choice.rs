//! Choosing the provider, the method and the account of a new payment.

use std::net::{IpAddr, Ipv4Addr};

use plaza_domain::chain::Chains;
use plaza_domain::merchant_terms::MerchantTerms;
use plaza_domain::order::Order;
use plaza_domain::{Invalid, OrderId, PlaceId, Refusal, UserId};
use plaza_identity::IdentityError;
use plaza_identity::wechat::AppKind;
use plaza_payments::{Browser, Method, Providers};
use serde::{Deserialize, Serialize};

use super::Payments;
use crate::{Abort, CommandError, UnitOfWork, orders};

/// How a buyer wants to pay. What they leave open is chosen by their browser.
#[derive(Clone, Debug)]
pub struct PaymentRequest {
    pub provider: Option<String>,
    pub method: Option<Method>,
    pub browser: Browser,
    pub address: IpAddr,
    /// A code from WeChat's consent page or from a mini-program, which tells who is paying.
    pub wechat_code: Option<String>,
}

impl Default for PaymentRequest {
    fn default() -> Self {
        Self {
            provider: None,
            method: None,
            browser: Browser::Desktop,
            address: Ipv4Addr::LOCALHOST.into(),
            wechat_code: None,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Choice {
    pub provider: String,
    pub method: Method,
    pub account: Option<String>,
    pub holder_id: Option<PlaceId>,
}

fn listed(names: impl IntoIterator<Item = &'static str>) -> String {
    Vec::from_iter(names).join(", ")
}

pub(super) fn choose(
    work: &mut UnitOfWork<'_>,
    providers: &Providers,
    id: OrderId,
    request: &PaymentRequest,
) -> Result<Choice, Abort> {
    let mut candidates = Vec::from_iter(providers.offered());
    if let Some(name) = &request.provider {
        candidates.retain(|provider| provider.name().eq_ignore_ascii_case(name.trim()));
        if candidates.is_empty() {
            let names = listed(providers.offered().iter().map(|provider| provider.name()));
            return Err(Invalid::new("provider", format!("must be one of this site's: {names}")).into());
        }
    }
    if let Some(method) = request.method {
        let mut known =
            Vec::from_iter(candidates.iter().flat_map(|it| Browser::ALL.map(|at| it.methods(at))).flatten());
        candidates.retain(|provider| Browser::ALL.iter().any(|at| provider.methods(*at).contains(&method)));
        if candidates.is_empty() {
            known.sort();
            known.dedup();
            let names = listed(known.into_iter().map(Into::into));
            return Err(Invalid::new("method", format!("must be one of the provider's: {names}")).into());
        }
    }
    let currency = work.read::<Order>(id)?.purchase()?.price.currency;
    let mut cause = "it does not work in this browser".to_owned();
    for provider in candidates {
        let Some(method) = request.method.or(provider.methods(request.browser).first().copied()) else { continue };
        let (holder_id, account) = merchant_account(work, id, provider.name())?.unzip();
        match providers.obstacle(&**provider, currency, account.is_some()) {
            None => return Ok(Choice { provider: provider.name().to_owned(), method, account, holder_id }),
            Some(obstacle) => cause = obstacle,
        }
    }
    let detail = format!("the payment provider cannot take this order: {cause}");
    Err(Refusal::Rule { code: "no_payment_method", detail }.into())
}

/// Returns the merchant's own account for an order, and whose it is. All places of a chain use that of its head.
fn merchant_account(
    work: &mut UnitOfWork<'_>,
    id: OrderId,
    provider: &str,
) -> Result<Option<(PlaceId, String)>, Abort> {
    let Ok(provider) = provider.parse() else { return Ok(None) };
    let seller = orders::seller_of(work, id)?;
    let holder = work.read::<Chains>(Chains::ID)?.head_over(seller)?;
    Ok(work
        .read::<MerchantTerms>(MerchantTerms::ID)?
        .account(holder, provider)
        .map(|account| (holder, account.clone())))
}

impl Payments {
    /// Returns the buyer's id at the WeChat app in which they pay, if the method needs it. A code works only once, so
    /// the id from the buyer's own sign-in is used when there is no code, or it is spent.
    pub(super) async fn open_id(
        &self,
        buyer: UserId,
        method: Method,
        code: Option<&str>,
    ) -> Result<Option<String>, CommandError> {
        let app = match method {
            Method::Jsapi => AppKind::Browser,
            Method::MiniProgram => AppKind::MiniProgram,
            _ => return Ok(None),
        };
        let failed = |error: IdentityError| CommandError::Unavailable(error.to_string());
        if let Some(code) = code.filter(|_| self.wechat.has(app)) {
            match self.wechat.identify(app, code).await {
                Err(IdentityError::WrongCredentials) => {}
                identified => return Ok(Some(identified.map_err(failed)?.open_id)),
            }
        }
        let mut linked = self.accounts.wechat_identities(buyer).await.map_err(failed)?.into_iter();
        let own = linked.find(|identity| Some(&*identity.app_id) == self.wechat.app_id(app));
        let reason = "must be a fresh code from WeChat, unless you have signed in with WeChat in this app";
        own.map(|identity| Some(identity.open_id))
            .ok_or_else(|| Refusal::from(Invalid::new("wechat_code", reason)).into())
    }
}
