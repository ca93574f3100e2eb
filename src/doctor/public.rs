//! Checks what stands between a public site and its visitors: TLS and the proxy.

use std::net::IpAddr;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use chrono::{DateTime, Utc};
use ipnet::IpNet;
use reqwest::tls::TlsInfo;
use x509_cert::Certificate;
use x509_cert::der::Decode;

use super::Notes;

const ANSWER_WITHIN: Duration = Duration::from_secs(15);
/// A network with a shorter prefix is larger than any private network, so it must hold visitors too.
const SHORTEST_PROXY_PREFIX: u8 = 7;

/// Calls the site at its public address, as a visitor would.
pub async fn tls(public_url: &str) -> Result<Notes> {
    ensure!(
        public_url.starts_with("https://"),
        "{public_url} has no TLS, so passwords travel in plain text; put a proxy with TLS in front, and use https://"
    );
    let client = plaza_http::builder(ANSWER_WITHIN).tls_info(true).build()?;
    let answer = client.get(format!("{public_url}/readyz")).send().await.map_err(|error| {
        anyhow!(
            "{public_url} cannot be reached: {}; check the domain, and read the proxy's log",
            plaza_http::cause(error)
        )
    })?;
    let status = answer.status();
    ensure!(status == 200, "{public_url}/readyz answers {status}; see that Plaza runs, and that the proxy leads to it");
    let certificate = answer.extensions().get::<TlsInfo>().and_then(TlsInfo::peer_certificate);
    let validity =
        Certificate::from_der(certificate.context("the proxy has shown no certificate")?)?.tbs_certificate.validity;
    let start = DateTime::<Utc>::from(validity.not_before.to_system_time());
    let end = DateTime::<Utc>::from(validity.not_after.to_system_time());
    let mut notes =
        Notes::ok(format!("{public_url} answers, with a certificate that is valid until {}", end.date_naive()));
    notes.warn_if(
        is_renewal_overdue(start, end, Utc::now()),
        "the certificate should have been renewed by now; read the proxy's log",
    );
    Ok(notes)
}

/// Certificates last from hours to a year, and are usually renewed when a third of that time is left.
fn is_renewal_overdue(start: DateTime<Utc>, end: DateTime<Utc>, now: DateTime<Utc>) -> bool {
    end - now < (end - start) / 6
}

/// Checks the trusted proxies of a site that is behind a proxy. It judges only the settings.
pub fn proxies(trusted: &[IpNet], listen: IpAddr) -> Result<Notes> {
    const SHARED: &str = "so all visitors share the proxy's rate limits";
    ensure!(!trusted.is_empty(), "PLAZA_TRUSTED_PROXIES is not set, {SHARED}; set it to the proxy's address");
    if let Some(network) = trusted.iter().find(|network| network.prefix_len() < SHORTEST_PROXY_PREFIX) {
        anyhow::bail!("PLAZA_TRUSTED_PROXIES has {network}, so visitors can claim any address; name only the proxy");
    }
    let listen = listen.to_canonical();
    if listen.is_loopback() {
        // A connection to any loopback address comes from that address, or from the usual loopback address.
        let usual = if listen.is_ipv4() { IpAddr::from([127, 0, 0, 1]) } else { listen };
        let is_trusted = trusted.iter().any(|network| network.contains(&usual) || network.contains(&listen));
        ensure!(is_trusted, "the proxy connects from {usual}, which PLAZA_TRUSTED_PROXIES lacks, {SHARED}; add it");
    }
    let networks: Vec<String> = trusted.iter().map(IpNet::to_string).collect();
    Ok(Notes::ok(format!("X-Forwarded-For is believed from {}", networks.join(", "))))
}

#[cfg(test)]
mod tests {
    use chrono::TimeDelta;

    use super::*;

    #[test]
    fn a_certificate_is_overdue_in_the_last_sixth_of_its_life() {
        let start = Utc::now();
        let is_overdue = |life, age| is_renewal_overdue(start, start + life, start + age);
        assert!(!is_overdue(TimeDelta::days(90), TimeDelta::days(74)));
        assert!(is_overdue(TimeDelta::days(90), TimeDelta::days(76)));
        assert!(!is_overdue(TimeDelta::hours(12), TimeDelta::hours(9)));
    }

    #[test]
    fn the_trusted_proxies_must_hold_the_proxy_and_not_the_visitors() {
        let passes = |trusted: &[&str], listen: &str| {
            let trusted: Vec<IpNet> = trusted.iter().map(|network| network.parse().unwrap()).collect();
            proxies(&trusted, listen.parse().unwrap()).is_ok()
        };
        assert!(passes(&["127.0.0.1/32"], "127.0.0.1"));
        assert!(passes(&["::1/128"], "::1"));
        assert!(passes(&["10.0.0.0/8", "fc00::/7"], "0.0.0.0"));
        assert!(!passes(&[], "0.0.0.0"));
        assert!(!passes(&["10.0.0.0/8"], "127.0.0.1"));
        assert!(!passes(&["127.0.0.1/32"], "::1"));
        assert!(!passes(&["127.0.0.1/32", "0.0.0.0/0"], "127.0.0.1"));
        assert!(!passes(&["::/0"], "0.0.0.0"));
    }
}
