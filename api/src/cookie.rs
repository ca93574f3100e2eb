//! Reading and writing cookies, and the names of the cookies that both the API and the pages use.

use axum::http::{HeaderMap, header};
use cookie::time::Duration;
use cookie::{Cookie, CookieBuilder, SameSite};

/// The cookie that takes the place of the header `Plaza-Position`. The pages' script writes it.
pub const POSITION: &str = "plaza_position";
/// The cookie that holds the language that the visitor chose on a page.
pub const LANGUAGE: &str = "plaza_language";

/// Returns the value of one of a request's cookies.
pub fn get<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    // Another program on the same host may set a cookie that is not ASCII. This code skips only that cookie. A cookie
    // jar would drop the whole header, which would sign the user out.
    let pairs = headers.get_all(header::COOKIE).iter().flat_map(|line| line.as_bytes().split(|byte| *byte == b';'));
    let mut cookies = pairs.filter(|pair| pair.is_ascii()).flat_map(str::from_utf8).flat_map(Cookie::parse);
    cookies.find(|cookie| cookie.name() == name)?.value_raw()
}

/// Returns a cookie for the whole site, which the browser keeps for the given number of days.
pub fn lasting<'a>(name: &'a str, value: &'a str, days: i64) -> CookieBuilder<'a> {
    Cookie::build((name, value)).path("/").max_age(Duration::days(days)).same_site(SameSite::Lax)
}
