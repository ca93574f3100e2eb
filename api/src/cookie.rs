//! Reading a request's cookies, and the names of those that the API and the pages share.

use reqwest::header::{self, HeaderMap};

/// Stands for `Plaza-Position`. The pages' script writes it.
pub const POSITION: &str = "plaza_position";
/// The language that was chosen on a page.
pub const LANGUAGE: &str = "plaza_language";

/// Other programs' cookies on the same host need not be text.
pub fn get<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    let mut all = headers.get_all(header::COOKIE).iter().flat_map(|line| line.as_bytes().split(|byte| *byte == b';'));
    all.find_map(|pair| str::from_utf8(pair.trim_ascii().strip_prefix(name.as_bytes())?.strip_prefix(b"=")?).ok())
}
