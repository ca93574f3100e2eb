//! An entry point for fuzzing, which needs no provider.

use uuid::Uuid;

use crate::BillLine;
use crate::alipay::bill_file;
use crate::wechat::bill;

/// Reads the text of a bill as WeChat Pay's and as Alipay's, and returns the lines that either finds.
pub fn bill(text: &[u8]) -> Vec<BillLine> {
    let site = Uuid::nil();
    let mut wechat = bill::Reading::default();
    for line in text.split_inclusive(|byte| *byte == b'\n') {
        wechat.take(line, &bill::Owner { site, mch_id: "1900000001" });
    }
    let alipay = bill_file::read_list(text, &bill_file::Owner { site, account: None });
    wechat.lines.into_iter().chain(alipay.into_iter().flatten().flatten()).collect()
}
