//! Reads the values of settings.

use std::net::{IpAddr, Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::path::PathBuf;

use anyhow::{Context, Result};
use axum::http::HeaderValue;
use ipnet::IpNet;

/// Returns a setting that has no default, and that the choice of `what` requires.
pub(super) fn needed(value: &Option<String>, name: &str, what: &str) -> Result<String> {
    given(value).with_context(|| format!("{name} is not set, and {what} needs it"))
}

/// Reads a key or a certificate from the file that a setting names, if it names one.
pub(super) fn key_file<T>(
    path: &Option<PathBuf>,
    name: &str,
    parse: fn(&str) -> Result<T, String>,
) -> Result<Option<T>> {
    let read = |path: &PathBuf| {
        let parsed = read_text(path).and_then(|text| parse(&text).map_err(anyhow::Error::msg));
        parsed.with_context(|| format!("{name} names {}", path.display()))
    };
    path.as_ref().map(read).transpose()
}

pub(super) fn needed_key_file<T>(
    path: &Option<PathBuf>,
    name: &str,
    what: &str,
    parse: fn(&str) -> Result<T, String>,
) -> Result<T> {
    key_file(path, name, parse)?.with_context(|| format!("{name} is not set, and {what} needs it"))
}

pub(super) fn given(value: &Option<String>) -> Option<String> {
    value.as_deref().map(str::trim).filter(|value| !value.is_empty()).map(str::to_owned)
}

/// Parses an address to listen on. A port without a host means the loopback address.
pub(super) fn address(typed: &str) -> Result<SocketAddr, String> {
    let port = typed.trim().parse().ok().map(|port| SocketAddr::new(Ipv4Addr::LOCALHOST.into(), port));
    let named = || typed.trim().to_socket_addrs().ok()?.min_by_key(SocketAddr::is_ipv6);
    port.or_else(named).ok_or_else(|| "must be a host and a port, such as 127.0.0.1:8080 or 0.0.0.0:80".to_owned())
}

pub(super) fn public_url(typed: &str) -> Result<String, String> {
    let url = url::Url::parse(typed).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    let url = url.filter(|url| url.query().is_none() && url.fragment().is_none());
    Ok(url.ok_or("must be an address such as https://city.example")?.as_str().trim_end_matches('/').to_owned())
}

pub(super) fn scale(typed: &str) -> Result<f64, String> {
    let scale = typed.trim().parse().ok().filter(|scale: &f64| scale.is_finite() && *scale > 0.0);
    scale.ok_or_else(|| "must be a number above 0, such as 1000 or 0.5".to_owned())
}

pub(super) fn share(typed: &str) -> Result<f64, String> {
    let share = typed.trim().parse().ok().filter(|share| (0.0..=1.0).contains(share));
    share.ok_or_else(|| "must be a number from 0 to 1, such as 0.01".to_owned())
}

pub(super) fn networks(typed: &str) -> Result<Vec<IpNet>, String> {
    let networks = typed.split([',', ';', ' ']).filter(|network| !network.is_empty()).map(|network| {
        let parsed = network.parse::<IpNet>().or_else(|_| network.parse::<IpAddr>().map(IpNet::from));
        parsed.map_err(|_| format!("{network} is not an address or a network such as 10.0.0.0/8"))
    });
    networks.collect()
}

/// Origins, written as browsers write them in the header `Origin`.
#[derive(Clone, Debug)]
pub struct Origins(pub Vec<HeaderValue>);

pub(super) fn origins(typed: &str) -> Result<Origins, String> {
    let origins = typed.split([',', ';', ' ']).filter(|origin| !origin.is_empty()).map(|origin| {
        let is_plain = |url: &url::Url| url.origin().is_tuple() && url.path() == "/" && !origin.contains('*');
        let url = url::Url::parse(origin).ok().filter(is_plain);
        let header = url.and_then(|url| HeaderValue::try_from(url.origin().ascii_serialization()).ok());
        header
            .ok_or_else(|| format!("{origin} is not an origin such as https://shop.example.com, without a path or a *"))
    });
    origins.collect::<Result<_, _>>().map(Origins)
}

pub(super) fn is_loopback(url: &str) -> bool {
    url::Url::parse(url).is_ok_and(|url| match url.host() {
        Some(url::Host::Domain(name)) => name.rsplit('.').next() == Some("localhost"),
        Some(url::Host::Ipv4(address)) => address.is_loopback(),
        Some(url::Host::Ipv6(address)) => address.to_canonical().is_loopback(),
        None => false,
    })
}

/// Reads a file of settings. The decoder removes a byte order mark, which Windows editors add.
pub(crate) fn read_text(path: &std::path::Path) -> anyhow::Result<String> {
    let bytes = std::fs::read(path)?;
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    anyhow::ensure!(!is_malformed, "it is not in UTF-8");
    Ok(text.into_owned())
}
