//! Downloads the bill of one account and day.

use std::time::Duration;

use chrono::Days;
use plaza_domain::time::Day;
use reqwest::Url;
use serde_json::json;

use super::answer::{ONLY_FOR_MERCHANTS, unreadable};
use super::{Alipay, bill_file};
use crate::{BillLine, ProviderError, Urgency, china};

pub(super) const DOWNLOAD_WITHIN: Duration = Duration::from_secs(120);
const MAX_ZIPPED_BYTES: usize = 32 << 20;
/// This is room for about 400,000 lines.
const MAX_UNZIPPED_BYTES: usize = 128 << 20;

impl Alipay {
    pub(super) async fn fetch_bill(
        &self,
        day: Day,
        account: Option<&str>,
    ) -> Result<Option<Vec<BillLine>>, ProviderError> {
        let today = china::in_beijing(self.clock.now()).date_naive();
        if day >= today {
            return Ok(None);
        }
        let seller = self.seller(account, Urgency::Tidying).await?;
        let content = json!({"bill_type": "trade", "bill_date": day.to_string(), "secure": "true"});
        let answer = match seller.call("alipay.data.dataservice.bill.downloadurl.query", content).await {
            Err(ProviderError::Refused { code, detail }) => {
                return match &*code {
                    "no_bill_data" | "bill_date_before_registration" | ONLY_FOR_MERCHANTS => Ok(Some(Vec::new())),
                    // Alipay says this both of a bill that is late and of a day without trades.
                    "bill_not_exist" => Ok((day + Days::new(1) < today).then(Vec::new)),
                    _ => Err(ProviderError::Refused { code, detail }),
                };
            }
            answer => answer?,
        };
        if answer.text("bill_file_code") == Some("EMPTY_DATA_WITH_BILL_FILE") {
            return Ok(Some(Vec::new()));
        }
        let zipped = self.download(answer.required("bill_download_url")?).await?;
        let owner = bill_file::Owner { site: self.site, account: account.map(str::to_owned) };
        let lines = tokio::task::spawn_blocking(move || bill_file::read(&zipped, MAX_UNZIPPED_BYTES, &owner)).await;
        lines.map_err(|error| ProviderError::Unavailable(error.to_string()))?.map(Some).map_err(unreadable_bill)
    }

    /// A bill is not signed, so it is only downloaded as securely as the gateway is called.
    async fn download(&self, address: &str) -> Result<Vec<u8>, ProviderError> {
        let mut address = Url::parse(address).map_err(|_| unreadable("bill_download_url"))?;
        address.set_scheme(self.client.url.scheme()).map_err(|()| unreadable("bill_download_url"))?;
        let file = plaza_http::send(self.downloader.get(address), MAX_ZIPPED_BYTES + 1).await;
        let file = file.map_err(ProviderError::Unavailable)?;
        if !file.status.is_success() {
            return Err(ProviderError::Unavailable(format!("Alipay answered {} for the bill", file.status)));
        }
        if file.body.len() > MAX_ZIPPED_BYTES {
            return Err(unreadable_bill("it is too large".to_owned()));
        }
        Ok(file.body)
    }
}

fn unreadable_bill(why: String) -> ProviderError {
    ProviderError::Refused { code: "unreadable_bill".to_owned(), detail: format!("the bill cannot be read: {why}") }
}
