//! The terms on which the site sells for its merchants: the commissions, and the merchants' own accounts at the payment
//! providers. One aggregate holds all of them, so that a purchase reads only one more.

use cqrs_es::Aggregate;
use imbl::OrdMap;
use plaza_eventsourcing::{Decide, domain_event, handled_by_deciding};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;
use uuid::Uuid;

use crate::{Commission, Invalid, PlaceId, Refusal};

/// A provider at which a merchant can have an account of its own. These are also the providers that have daily bills.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::EnumString,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum AccountProvider {
    Wechat,
    Alipay,
}

impl AccountProvider {
    pub fn parse(typed: &str) -> Result<Self, Invalid> {
        typed.trim().parse().map_err(|_| Invalid::new("provider", "must be wechat or alipay"))
    }

    /// Checks the number of an account at this provider.
    pub fn account(self, typed: &str) -> Result<String, Invalid> {
        let number = String::from_iter(typed.nfkc().filter(|character| !character.is_whitespace()));
        let (fits, reason) = match self {
            Self::Wechat => ((8..=32).contains(&number.len()), "must be the sub-merchant's id, of 8 to 32 digits"),
            Self::Alipay => (
                number.len() == 16 && number.starts_with("2088"),
                "must be the merchant's PID: 2088 and 12 more digits",
            ),
        };
        let is_valid = fits && number.bytes().all(|byte| byte.is_ascii_digit());
        is_valid.then_some(number).ok_or_else(|| Invalid::new("account", reason))
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct MerchantTerms {
    site_commission: Commission,
    commissions: OrdMap<PlaceId, Commission>,
    accounts: OrdMap<PlaceId, OrdMap<AccountProvider, String>>,
}

/// Each event is also the command that asks for it. A command that would change nothing gives no event.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(tag = "type")]
pub enum MerchantTermsEvent {
    /// The commission for later orders of all places that have none of their own, in hundredths of a percent.
    SiteCommissionSet { bps: Commission },
    /// The commission for a place's later orders. Without `bps`, it is the site's again.
    PlaceCommissionSet { place_id: PlaceId, bps: Option<Commission> },
    /// Later payments for a place go to this account at the provider. Without `account`, they go to the site's again.
    MerchantAccountSet { place_id: PlaceId, provider: AccountProvider, account: Option<String> },
}

domain_event!(MerchantTermsEvent);

impl MerchantTerms {
    pub const ID: Uuid = Uuid::max();

    pub fn commission(&self, place: PlaceId) -> Commission {
        self.commissions.get(&place).copied().unwrap_or(self.site_commission)
    }

    pub fn account(&self, place: PlaceId, provider: AccountProvider) -> Option<&String> {
        self.accounts.get(&place)?.get(&provider)
    }

    /// Whether a place has an account that the other place does not have.
    pub fn has_other_account_than(&self, place: PlaceId, other: PlaceId) -> bool {
        let mut accounts = self.accounts.get(&place).into_iter().flatten();
        accounts.any(|(provider, account)| self.account(other, *provider) != Some(account))
    }
}

impl Decide for MerchantTerms {
    type Id = Uuid;
    const SNAPSHOT_FORMAT: i32 = 1;

    fn decide(&self, event: MerchantTermsEvent) -> Result<Vec<MerchantTermsEvent>, Refusal> {
        let is_so = match &event {
            MerchantTermsEvent::SiteCommissionSet { bps } => self.site_commission == *bps,
            MerchantTermsEvent::PlaceCommissionSet { place_id, bps } => self.commissions.get(place_id) == bps.as_ref(),
            MerchantTermsEvent::MerchantAccountSet { place_id, provider, account } => {
                self.account(*place_id, *provider) == account.as_ref()
            }
        };
        Ok(Vec::from_iter((!is_so).then_some(event)))
    }
}

impl Aggregate for MerchantTerms {
    const TYPE: &'static str = "merchant_terms";
    type Command = MerchantTermsEvent;
    type Event = MerchantTermsEvent;
    type Error = Refusal;
    handled_by_deciding!();

    fn apply(&mut self, event: MerchantTermsEvent) {
        match event {
            MerchantTermsEvent::SiteCommissionSet { bps } => self.site_commission = bps,
            MerchantTermsEvent::PlaceCommissionSet { place_id, bps } => {
                self.commissions = self.commissions.alter(|_| bps, place_id);
            }
            MerchantTermsEvent::MerchantAccountSet { place_id, provider, account } => {
                let accounts = self.accounts.entry(place_id).or_default();
                *accounts = accounts.alter(|_| account, provider);
            }
        }
    }
}
