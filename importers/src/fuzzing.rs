//! Entry points for fuzzing. They read files as an import does, and write nothing.

use std::fs::File;

use plaza_clock::Clock;
use plaza_domain::Currency;

use super::rows::Rows;
use super::{Decoding, DistrictFile, DistrictOptions, ImportOptions, link_rows};

pub fn places(file: File) {
    let options = ImportOptions { local_currency: Currency::of_country("CN"), ..ImportOptions::default() };
    if let Ok(mut rows) = Rows::survey(file, options) {
        let mut count = 0;
        let again = rows.each(|_, _| {
            count += 1;
            true
        });
        assert_eq!((again, count), (Ok(()), rows.count), "a file that passed its survey would be half imported");
    }
}

pub fn links(file: File) {
    let _ = link_rows::read(file, &Decoding::default(), &Clock::default());
}

pub fn districts(file: File) {
    let _ = DistrictFile::read_now(file, &DistrictOptions::default());
}
