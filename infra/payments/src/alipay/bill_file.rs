//! Reads a bill: a zip file with a summary and one or more lists of trades, which are comma-separated text in GBK.

use std::io::{Cursor, Read};

use encoding_rs::{GB18030, UTF_8};
use plaza_domain::order::RefundStatus;
use uuid::Uuid;
use zip::ZipArchive;

use crate::provider::refund_id;
use crate::{BillLine, china};

const TRANSACTION: &str = "支付宝交易号";

/// Whose bill it is.
pub(crate) struct Owner {
    pub site: Uuid,
    pub account: Option<String>,
}

/// The positions of the columns that Plaza reads.
struct Columns {
    transaction: usize,
    number: usize,
    kind: usize,
    amount: usize,
    refund_number: usize,
    fee: usize,
}

/// A list is recognised by its header, because the names of the files are in an encoding that zip does not declare.
pub(super) fn read(zipped: &[u8], max_unzipped_bytes: usize, owner: &Owner) -> Result<Vec<BillLine>, String> {
    let mut archive = ZipArchive::new(Cursor::new(zipped)).map_err(|error| error.to_string())?;
    let mut room = max_unzipped_bytes;
    let mut lines = None;
    for index in 0..archive.len() {
        let mut bytes = Vec::new();
        let file = archive.by_index(index).map_err(|error| error.to_string())?;
        file.take(room as u64 + 1).read_to_end(&mut bytes).map_err(|error| error.to_string())?;
        room = room.checked_sub(bytes.len()).ok_or("it is too large")?;
        if let Some(list) = read_list(&bytes, owner)? {
            lines.get_or_insert_with(Vec::new).extend(list);
        }
    }
    lines.ok_or_else(|| "it has no list of trades".to_owned())
}

/// Reads one file of a bill. Returns `None` if it is no list of trades.
pub(crate) fn read_list(bytes: &[u8], owner: &Owner) -> Result<Option<Vec<BillLine>>, String> {
    let encoding = if str::from_utf8(bytes).is_ok() { UTF_8 } else { GB18030 };
    let (text, _) = encoding.decode_with_bom_removal(bytes);
    let mut rows = text.lines().filter(|row| !row.starts_with('#') && !row.trim().is_empty()).map(cells);
    let Some(header) = rows.find(|header| header.contains(&TRANSACTION)) else { return Ok(None) };
    let columns = Columns::of(&header)?;
    rows.filter_map(|row| columns.line(&row, owner).transpose()).collect::<Result<_, _>>().map(Some)
}

/// Each row is split by itself, so that a stray quote in the title of someone else's trade cannot swallow later rows.
/// Plaza's own titles have neither commas nor quotes.
fn cells(row: &str) -> Vec<&str> {
    row.split(',').map(|cell| cell.trim_matches(|letter: char| letter.is_whitespace() || letter == '"')).collect()
}

impl Columns {
    fn of(header: &[&str]) -> Result<Self, String> {
        // What follows a name, such as `（元）`, varies.
        let find = |name: &str| {
            let position = header.iter().position(|cell| cell.split(['（', '(', '/']).next() == Some(name));
            position.ok_or_else(|| format!("it has no column {name}"))
        };
        Ok(Self {
            transaction: find(TRANSACTION)?,
            number: find("商户订单号")?,
            kind: find("业务类型")?,
            amount: find("订单金额")?,
            refund_number: find("退款批次号")?,
            fee: find("服务费")?,
        })
    }

    fn line(&self, row: &[&str], owner: &Owner) -> Result<Option<BillLine>, String> {
        let cell = |column: usize| row.get(column).copied().unwrap_or_default();
        let Some(payment_id) = china::payment_of(cell(self.number)) else { return Ok(None) };
        let is_refund = match cell(self.kind) {
            "交易" => false,
            "退款" => true,
            _ => return Ok(None),
        };
        // The mark is in the last column, which holds remarks.
        let mark = row.last().copied().unwrap_or_default();
        let is_of_other_site = china::is_mark_of_other_site(mark, owner.site);
        // A merchant's other systems may number their trades as Plaza does. Only a payment is sure to show the mark.
        if owner.account.is_some() && !is_refund && !is_of_other_site && mark != china::site_mark(owner.site) {
            return Ok(None);
        }
        // The direction follows from the kind of line. Alipay writes a refund, and the fee of a payment, as negative.
        let fen = |column: usize| {
            let invalid = || format!("an amount of the trade {} is not valid", cell(self.number));
            china::parse_yuan(cell(column)).map(i64::abs).ok_or_else(invalid)
        };
        let amount = fen(self.amount)?;
        let fee = if cell(self.fee).is_empty() { 0 } else { fen(self.fee)? };
        let refund_number = Some(cell(self.refund_number)).filter(|it| !it.is_empty()).unwrap_or(cell(self.number));
        // The reversal of a split is listed as a refund of nothing.
        Ok((amount > 0).then(|| BillLine {
            payment_id,
            refund: is_refund.then(|| (refund_id(payment_id, refund_number), RefundStatus::Confirmed)),
            account: owner.account.clone(),
            transaction: china::transaction(cell(self.transaction)),
            money: china::fen(amount),
            fee: if is_refund { -fee } else { fee },
            is_of_other_site,
        }))
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    const HEADER: &str = "商户订单号,支付宝交易号,业务类型,商品名称,服务费(元),订单金额（元）,退款批次号/请求号,备注\n";
    const NUMBER: &str = "019b76daa8007000800000000000000a";

    fn read_files(files: &[&str], max_bytes: usize) -> Result<Vec<BillLine>, String> {
        let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
        for (index, text) in files.iter().enumerate() {
            zip.start_file(format!("{index}.csv"), zip::write::SimpleFileOptions::default()).unwrap();
            zip.write_all(&GB18030.encode(text).0).unwrap();
        }
        read(&zip.finish().unwrap().into_inner(), max_bytes, &Owner { site: Uuid::nil(), account: None })
    }

    #[test]
    fn columns_are_found_by_name_in_every_list_and_a_stray_quote_hides_nothing() {
        let first = format!("{HEADER}A1,1,交易,\"12寸,-0.06,10.00,,\n{NUMBER}\t,2\t,交易\t,茶,-0.60,100.00,\t,\n");
        let second = format!("{HEADER}{NUMBER},2,退款,茶,0.12,-20.00,R1,坏了, 退回\n");
        let lines = read_files(&["门店编号,合计\n", &first, &second], 1000).unwrap();
        let figures = Vec::from_iter(lines.iter().map(|line| (&*line.transaction, line.money.amount, line.fee)));
        assert_eq!(figures, [("2", 10_000, 60), ("2", 2000, -12)]);
    }

    #[test]
    fn a_bill_that_is_not_understood_is_an_error_and_never_empty() {
        assert_eq!(read_files(&["门店编号,合计\n"], 1000).unwrap_err(), "it has no list of trades");
        assert_eq!(read_files(&[&HEADER.replace("服务费", "费")], 1000).unwrap_err(), "it has no column 服务费");
        assert!(read_files(&[&format!("{HEADER}{NUMBER},2,交易")], 1000).unwrap_err().contains(NUMBER));
    }

    #[test]
    fn the_limit_counts_the_unzipped_bytes_of_all_files() {
        let padded = format!("{HEADER}{}", "\n".repeat(600));
        assert_eq!(read_files(&[&padded], 1000), Ok(Vec::new()));
        assert_eq!(read_files(&[&padded, &padded], 1000).unwrap_err(), "it is too large");
    }
}
