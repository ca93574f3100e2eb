//! The providers of one site.

use std::sync::Arc;

use plaza_domain::Currency;
use plaza_domain::order::PaymentMode;

use crate::PaymentProvider;

#[derive(Clone)]
pub struct Providers {
    /// Those that take new payments come first.
    all: Arc<[Arc<dyn PaymentProvider>]>,
    offered: usize,
    names: &'static [&'static str],
    requires_merchant_accounts: bool,
}

impl Providers {
    /// A retired provider takes no new payments. It still sends callbacks, makes refunds and splits, and has bills.
    pub fn new(offered: Vec<Arc<dyn PaymentProvider>>, retired: Vec<Arc<dyn PaymentProvider>>) -> Self {
        let count = offered.len();
        let all = Arc::<[_]>::from_iter(offered.into_iter().chain(retired));
        Self {
            names: Vec::from_iter(all.iter().map(|provider| provider.name())).leak(),
            offered: count,
            all,
            requires_merchant_accounts: false,
        }
    }

    /// If this is required, a provider that can pay into merchants' own accounts never pays into the site's.
    pub fn requiring_merchant_accounts(self, is_required: bool) -> Self {
        Self { requires_merchant_accounts: is_required, ..self }
    }

    /// Says why a provider cannot take an order. `has_account` tells whether the merchant has an account there.
    pub fn obstacle(&self, provider: &dyn PaymentProvider, currency: Currency, has_account: bool) -> Option<String> {
        let lacks_account = self.requires_merchant_accounts && provider.has_merchant_accounts() && !has_account;
        match provider.currency() {
            Some(only) if only != currency => Some(format!("it takes only {only}")),
            _ => lacks_account.then(|| "this place has no account there yet".to_owned()),
        }
    }

    /// Returns the providers that take new payments, in the operator's order.
    pub fn offered(&self) -> &[Arc<dyn PaymentProvider>] {
        &self.all[..self.offered]
    }

    pub fn all(&self) -> &[Arc<dyn PaymentProvider>] {
        &self.all
    }

    pub fn names(&self) -> &'static [&'static str] {
        self.names
    }

    pub fn get(&self, name: &str) -> Option<&dyn PaymentProvider> {
        self.all.iter().find(|provider| provider.name() == name).map(|provider| &**provider)
    }

    /// Returns the kind of money that new payments use. It is the same for all providers that take them.
    pub fn mode(&self) -> PaymentMode {
        self.offered().first().map_or(PaymentMode::Live, |provider| provider.mode())
    }
}
