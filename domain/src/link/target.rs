//! The target of a link, and the site's own short addresses, which a link must not lead to.

use std::collections::HashSet;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use url::{Host, Url};

use super::Code;
use crate::Invalid;

const MAX_BYTES: usize = 8192;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

/// An http or https URL, as a browser would send it. It is all ASCII, so it can be used in a header.
#[derive(Clone, Debug, PartialEq)]
pub struct Target(Url);

impl Target {
    pub fn parse(typed: &str) -> Result<Self, Invalid> {
        let invalid = |reason: &str| Invalid::new("url", reason);
        let url = match Url::parse(typed.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}')) {
            Ok(url) if ["http", "https"].contains(&url.scheme()) => url,
            Ok(_) | Err(url::ParseError::RelativeUrlWithoutBase) => {
                return Err(invalid("must start with https:// or http://"));
            }
            Err(error) => return Err(invalid(&format!("is not an address: {error}"))),
        };
        if url.as_str().len() > MAX_BYTES {
            return Err(invalid("must be at most 8,192 bytes long, once it is percent-encoded"));
        }
        Ok(Self(url))
    }

    /// Parses the target of a new link: an address, or a text that has exactly one address in it.
    pub fn from_input(typed: &str) -> Result<Self, Invalid> {
        let typed = typed.trim();
        let target = match (Self::parse(typed), &addresses_in(typed)[..]) {
            (_, [first, others @ ..]) if others.iter().any(|other| other != first) => {
                return Err(Invalid::new("url", "has several addresses in it; give only one"));
            }
            (Err(_), [address, ..]) => Self::parse(address)?,
            (Ok(_), [address, ..]) if address.is_ascii() && typed.strip_prefix(address).is_some_and(is_sentence) => {
                Self::parse(address)?
            }
            (whole, _) => whole?,
        };
        let is_label = |label: &str| {
            label.contains(|c: char| c.is_ascii_alphanumeric())
                && label.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
        };
        if target.0.domain().is_some() && !target.host().split('.').all(is_label) {
            return Err(Invalid::new("url", "is not an address: invalid domain"));
        }
        if ["http", "https"].contains(&target.host()) {
            return Err(Invalid::new("url", "must start with https:// or http://, and have that only once"));
        }
        Ok(target)
    }

    /// Adds the parameters of a visitor's query. Each replaces the target's own parameters of the same name. A query
    /// that would make the target too long is left out.
    pub fn with_query(&self, query: &str) -> Self {
        let name = |parameter: &str| parameter.split('=').next().unwrap_or_default().to_owned();
        let added = query.split('&').filter(|parameter| !parameter.is_empty());
        let names = HashSet::<String>::from_iter(added.clone().map(name));
        let own = self.0.query().into_iter().flat_map(|own| own.split('&')).filter(|own| !names.contains(&name(own)));
        let mut url = self.0.clone();
        url.set_query(Some(&Vec::from_iter(own.chain(added)).join("&")));
        if names.is_empty() || url.as_str().len() > MAX_BYTES { self.clone() } else { Self(url) }
    }

    /// Returns the host without any trailing dot.
    pub fn host(&self) -> &str {
        self.0.host_str().unwrap_or_default().trim_end_matches('.')
    }

    pub fn as_str(&self) -> &str {
        self.0.as_str()
    }

    /// Returns the host in Unicode, followed by the percent-decoded URL.
    pub fn readable(url: &str) -> String {
        let host = Self::parse(url).map(|target| url::quirks::domain_to_unicode(target.host())).unwrap_or_default();
        format!("{host} {}", percent_decode_str(url).decode_utf8_lossy())
    }

    /// Whether this URL is on the given site. The scheme is ignored, and all loopback names count as the same host.
    fn is_on(&self, site: &Self) -> bool {
        let is_loopback = |target: &Self| match target.0.host() {
            Some(Host::Ipv4(address)) => address.is_loopback() || address.is_unspecified(),
            Some(Host::Ipv6(address)) => address.to_canonical().is_loopback() || address.is_unspecified(),
            _ => target.host().rsplit('.').next() == Some("localhost"),
        };
        let port = |target: &Self| target.0.port().filter(|port| ![80, 443].contains(port));
        let [host, site_host] = [self, site].map(|target| target.host().trim_start_matches("www."));
        port(self) == port(site) && (host == site_host || (is_loopback(self) && is_loopback(site)))
    }
}

/// Finds the addresses in a text such as an app's "share" button writes. An address must not follow a letter, a colon or
/// the like directly, because it is then part of another address.
fn addresses_in(text: &str) -> Vec<&str> {
    let lower = text.to_ascii_lowercase();
    let mut addresses = Vec::new();
    let mut read_to = 0;
    for (start, _) in lower.match_indices("http") {
        let has_scheme = ["http://", "https://"].iter().any(|scheme| lower[start..].starts_with(scheme));
        let is_inside = text[..start].ends_with(|c: char| c.is_ascii_alphanumeric() || "/=".contains(c));
        if has_scheme && !is_inside && start >= read_to {
            let address = address_at(&text[start..]);
            read_to = start + address.len();
            addresses.push(address);
        }
    }
    addresses
}

/// Tells whether what follows an address is a Chinese sentence, and not more of an address that has a space in it.
fn is_sentence(rest: &str) -> bool {
    let begins_apart = rest.starts_with(|c: char| c.is_whitespace() || "，。！；".contains(c));
    begins_apart && !rest.is_ascii() && !rest.contains(['/', '?', '#', '=', '.'])
}

/// Returns the address with which a text begins. Chinese text may follow it without a space.
fn address_at(text: &str) -> &str {
    let mut before = '/';
    let end = text.find(|c: char| {
        let begins_sentence =
            !c.is_ascii() && (!c.is_alphanumeric() || (c > '\u{2e7f}' && before.is_ascii_alphanumeric()));
        before = c;
        begins_sentence || c.is_whitespace() || "<>\"".contains(c)
    });
    let address = &text[..end.unwrap_or(text.len())];
    address.trim_end_matches(|c| ".,;:!?'".contains(c) || (c == ')' && !address.contains('(')))
}

#[derive(Clone, Debug)]
pub struct OwnAddresses {
    public: Target,
    short: Option<Target>,
}

impl OwnAddresses {
    pub fn new(public: Target, short: Option<Target>) -> Result<Self, &'static str> {
        match short {
            Some(short) if short.host() == public.host() && short.is_on(&public) => {
                Err("must not be the site's own domain, whose routes its codes would hide")
            }
            short => Ok(Self { public, short }),
        }
    }

    pub fn is_own(&self, target: &Target) -> bool {
        target.is_on(&self.public)
    }

    /// Returns the host of the short domain, in the form of a request's `Host` header.
    pub fn short_host(&self) -> Option<&str> {
        self.short.as_ref().map(|short| &short.0[url::Position::BeforeHost..url::Position::AfterPort])
    }

    pub fn short_url(&self, code: &Code) -> String {
        let (root, path) = self.short.as_ref().map_or((&self.public, "/s"), |short| (short, ""));
        format!("{}{path}/{}", root.as_str().trim_end_matches('/'), utf8_percent_encode(code.as_str(), ESCAPED))
    }

    pub fn page(&self, path: &str) -> Result<Target, Invalid> {
        Target::parse(&format!("{}{path}", self.public.as_str().trim_end_matches('/')))
    }

    pub fn refuse_loop(&self, target: &Target) -> Result<(), Invalid> {
        let path = percent_decode_str(target.0.path()).decode_utf8_lossy().to_lowercase();
        // A proxy may decode a path and merge its slashes, so every spelling of /s/ is refused.
        let has_code = path.split(['/', '\\']).any(|segment| segment == "s");
        // The short domain is refused on every port, because the nodes' own ports may be reachable under that name too.
        let is_on_short = |short: &Target| {
            target.is_on(short) || (target.host() == short.host() && short.host() != self.public.host())
        };
        if (has_code && target.is_on(&self.public)) || self.short.as_ref().is_some_and(is_on_short) {
            return Err(Invalid::new("url", "must not be a short link of this site"));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_target_is_what_a_browser_would_send() {
        for (typed, sent) in [
            (
                "\u{3000}HTTPS://例子。测试/面 馆?q=好#吃 ",
                "https://xn--fsqu00a.xn--0zwm56d/%E9%9D%A2%20%E9%A6%86?q=%E5%A5%BD#%E5%90%83",
            ),
            ("http:\\\\a.example:80\\x\\..\\y", "http://a.example/y"),
            ("https://a.example/\r\nSet-Cookie: x\0y", "https://a.example/Set-Cookie:%20x%00y"),
            ("https://a.example/%2F?a=%26&b=+", "https://a.example/%2F?a=%26&b=+"),
        ] {
            assert_eq!(Target::parse(typed).unwrap().as_str(), sent);
        }
        for typed in ["", "a.example", "//a.example", "java\nscript:x", "data:,x", "ftp://a", "https://", "http://a b"]
        {
            assert_eq!(Target::parse(typed).unwrap_err().field, "url");
        }
    }

    #[test]
    fn the_one_address_in_a_shared_text_is_the_target() {
        for (typed, target) in [
            ("【老街面馆】人均￥23，https://m.example/s/aB1复制打开", "https://m.example/s/aB1"),
            ("Look: (https://a.example/x?u=https://b.example/).", "https://a.example/x?u=https://b.example/"),
            (
                "看 HTTP://a.example/wiki/上海。或 HTTP://a.example/wiki/上海",
                "http://a.example/wiki/%E4%B8%8A%E6%B5%B7",
            ),
            ("https://a.example/a 快来看，好吃", "https://a.example/a"),
            ("https://a.example/my 菜单.pdf", "https://a.example/my%20%E8%8F%9C%E5%8D%95.pdf"),
            ("see https://a.example/café_(2) now", "https://a.example/caf%C3%A9_(2)"),
        ] {
            assert_eq!(Target::from_input(typed).unwrap().as_str(), target);
        }
        for typed in [
            "hello",
            "http//host/x",
            "https://http//host/x",
            "http://a.example/ http://b.example",
            "https://a,example",
            "https://a..b",
        ] {
            assert_eq!(Target::from_input(typed).unwrap_err().field, "url", "{typed}");
        }
    }

    #[test]
    fn a_visitors_query_changes_only_the_query() {
        let target = Target::parse("https://a.example/x?id=%261&utm_source=site#top").unwrap();

        let passed = target.with_query("utm_source=poster&&q=\"上\"");

        assert_eq!(passed.as_str(), "https://a.example/x?id=%261&utm_source=poster&q=%22%E4%B8%8A%22#top");
        assert_eq!([target.with_query(""), target.with_query(&"a".repeat(8192))], [target.clone(), target]);
    }

    #[test]
    fn no_spelling_of_an_own_short_link_is_a_target() {
        let target = |typed| Target::parse(typed).unwrap();
        let own = OwnAddresses::new(target("https://city.example"), Some(target("https://c.example"))).unwrap();
        let local = OwnAddresses::new(target("http://127.0.0.1:8080"), None).unwrap();

        for typed in
            ["http://CITY.example.:443//%73/x", "https://u@www.city.example/a/../s/x", "http://c.example:8080/x"]
        {
            assert!(own.refuse_loop(&target(typed)).is_err(), "{typed}");
        }
        for typed in ["http://localhost:8080/s/x", "http://2130706433:8080/s/x", "http://[::1]:8080/s/x"] {
            assert!(local.refuse_loop(&target(typed)).is_err(), "{typed}");
        }
        for typed in ["https://city.example/places/x", "https://city.example:8443/s/x", "https://other.example/s/x"] {
            assert_eq!(own.refuse_loop(&target(typed)), Ok(()));
        }
    }
}
