//! Keeps webhooks out of private networks. The check applies to the IP addresses that are then connected to, so DNS
//! rebinding cannot get around it.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use ipnet::IpNet;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use url::{Host, Url};

const MAX_URL_BYTES: usize = 2000;
const RESOLVE_WITHIN: Duration = Duration::from_secs(3);

/// The refused networks: those that IANA does not list as globally reachable, multicast, and tunnels that can lead
/// anywhere. All IPv6 addresses outside 2000::/3 are refused too.
static PRIVATE: LazyLock<Vec<IpNet>> = LazyLock::new(|| {
    let networks =
        "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 192.0.2.0/24
                    192.88.99.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 224.0.0.0/3
                    ::/3 4000::/2 8000::/1 2001::/23 2001:db8::/32 2002::/16 3fff::/20";
    networks.split_whitespace().flat_map(str::parse).collect()
});

/// Checks the addresses of webhooks. It holds the private networks that the operator allows.
#[derive(Clone, Debug, Default)]
pub struct Guard(pub Arc<[IpNet]>);

impl Guard {
    pub fn check(&self, address: IpAddr) -> Result<(), String> {
        let meant = match address.to_canonical() {
            // NAT64, which leads to the IPv4 address in its last bits.
            IpAddr::V6(six) if six.segments()[..6] == [0x64, 0xff9b, 0, 0, 0, 0] => {
                Ipv4Addr::from(six.to_bits() as u32).into()
            }
            address => address,
        };
        let is_in = |networks: &[IpNet]| networks.iter().any(|network| network.contains(&meant));
        if is_in(&PRIVATE) && !is_in(&self.0) {
            return Err(format!("leads to the private address {meant}, which PLAZA_WEBHOOK_NETWORKS does not allow"));
        }
        Ok(())
    }

    /// Parses a URL. A host that is an IP address is checked here, because the resolver is never called for it.
    pub fn parse(&self, typed: &str) -> Result<Url, String> {
        let url = Url::parse(typed.trim()).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        let url = url.filter(|url| url.as_str().len() <= MAX_URL_BYTES);
        let url = url.ok_or(format!("must be an http or https address of at most {MAX_URL_BYTES} characters"))?;
        match url.host() {
            Some(Host::Ipv4(address)) => self.check(address.into()),
            Some(Host::Ipv6(address)) => self.check(address.into()),
            _ => Ok(()),
        }
        .map(|()| url)
    }

    /// Checks a URL when a webhook is set up, to give an early error. A name that does not resolve is accepted, as it
    /// may resolve later.
    pub async fn admit(&self, typed: &str) -> Result<Url, String> {
        let url = self.parse(typed)?;
        if let Some(domain) = url.domain() {
            lookup(domain).await.unwrap_or_default().iter().try_for_each(|found| self.check(found.ip()))?;
        }
        Ok(url)
    }
}

async fn lookup(domain: &str) -> std::io::Result<Vec<SocketAddr>> {
    Ok(tokio::time::timeout(RESOLVE_WITHIN, tokio::net::lookup_host((domain, 0))).await??.collect())
}

impl Resolve for Guard {
    fn resolve(&self, name: Name) -> Resolving {
        let guard = self.clone();
        Box::pin(async move {
            let found = lookup(name.as_str()).await?;
            found.iter().try_for_each(|found| guard.check(found.ip())).map_err(|reason| format!("it {reason}"))?;
            Ok(Box::new(found.into_iter()) as Addrs)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// This test makes no DNS lookup and no connection.
    #[test]
    fn a_private_address_is_refused_however_it_is_written_unless_it_is_allowed() {
        let strict = Guard::default();
        let lax = Guard(["10.1.0.0/16".parse().unwrap()].into());
        let passes = |guard: &Guard, host: &str| guard.parse(&format!("http://{host}/hook")).is_ok();
        assert_eq!(PRIVATE.len(), 21);
        for host in [
            "127.0.0.1",
            "127.1",
            "2130706433",
            "0x7f.0.0.1",
            "0177.0.0.1",
            "0",
            "10.2.0.1",
            "172.31.255.255",
            "192.168.1.1",
            "169.254.0.1",
            "100.64.0.1",
            "224.0.0.1",
            "255.255.255.255",
            "public.example@10.2.0.1",
            "[::]",
            "[::1]",
            "[::ffff:10.2.0.1]",
            "[::10.2.0.1]",
            "[64:ff9b::10.2.0.1]",
            "[64:ff9b:1::1]",
            "[2002:a02:1::]",
            "[2001::1]",
            "[fd00::1]",
            "[fe80::1]",
            "[ff02::1]",
        ] {
            assert!(!passes(&strict, host) && !passes(&lax, host), "{host}");
        }
        for host in
            ["172.32.0.1", "100.128.0.1", "[2400::1]", "[::ffff:172.32.0.1]", "[64:ff9b::172.32.0.1]", "hooks.example"]
        {
            assert!(passes(&strict, host), "{host}");
        }
        assert_eq!(
            [&strict, &lax].map(|guard| passes(guard, "10.1.2.3") && passes(guard, "[::ffff:10.1.2.3]")),
            [false, true]
        );
        assert!(strict.parse("file:///hook").is_err());
    }
}
