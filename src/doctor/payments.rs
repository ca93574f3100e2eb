//! Checks the payment providers, and the money that needs a person.

use anyhow::Result;
use chrono::Utc;
use plaza_payments::PaymentProvider;
use plaza_projections::{ReadModels, Stores};

use super::Notes;

const WARN_DAYS_BEFORE_EXPIRY: i64 = 30;

pub async fn provider(provider: &dyn PaymentProvider) -> Result<Notes> {
    let name = provider.name();
    let mut notes = Notes::default();
    match provider.check().await {
        Ok(true) => notes = Notes::ok(format!("{name} accepts the site's signature, and its own is valid")),
        Ok(false) => {}
        Err(error) => notes.fail_if(true, format!("{name}: {error}")),
    }
    for (certificate, expiry) in provider.certificates() {
        let day = expiry.date_naive();
        let has_expired = expiry <= Utc::now();
        notes.fail_if(has_expired, format!("{name}: {certificate} expired on {day}; get a new one"));
        let is_near = (expiry - Utc::now()).num_days() < WARN_DAYS_BEFORE_EXPIRY;
        notes.warn_if(is_near && !has_expired, format!("{name}: {certificate} expires on {day}; get a new one"));
    }
    Ok(notes)
}

/// Checks for money that is owed to buyers and has no refund in progress.
pub async fn refunds(stores: &Stores) -> Result<Notes> {
    let failed = ReadModels::new(stores).orders().count_failed_refunds().await.unwrap_or(0);
    let mut notes = Notes::default();
    notes.warn_if(
        failed > 0,
        format!("orders on which a failed refund has left money owing: {failed}; see /admin/owed"),
    );
    Ok(notes)
}

pub async fn bills(stores: &Stores) -> Result<Notes> {
    let models = ReadModels::new(stores);
    let differences = models.settlements().count_open_differences().await.unwrap_or(0);
    let overdue = models.settlements().count_overdue_bills(Utc::now()).await?;
    let mut notes = Notes::default();
    notes.warn_if(differences > 0, format!("open differences from the log: {differences}; see /admin/bills"));
    notes.warn_if(overdue > 0, format!("bills that could not be fetched for over a day: {overdue}; see /admin/bills"));
    Ok(notes)
}

pub async fn splits(stores: &Stores) -> Result<Notes> {
    let failing = ReadModels::new(stores).settlements().count_failing_splits().await.unwrap_or(0);
    let mut notes = Notes::default();
    notes.warn_if(failing > 0, format!("splits that failed and will be tried again: {failing}; see /admin/bills"));
    Ok(notes)
}
