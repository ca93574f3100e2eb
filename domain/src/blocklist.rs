//! The domains that no short link may lead to. The site has one such list.

use cqrs_es::Aggregate;
use imbl::OrdSet;
use plaza_eventsourcing::{Decide, domain_event, handled_by_deciding};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::link::Target;
use crate::{Invalid, Refusal};

const MAX_DOMAINS: usize = 50_000;
const MAX_DOMAIN_BYTES: usize = 253;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Blocklist {
    domains: OrdSet<String>,
}

#[derive(Clone, Debug)]
pub struct SetBlocked {
    pub domain: String,
    pub blocked: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(tag = "type")]
pub enum BlocklistEvent {
    /// An admin stopped short links to a domain and to all below it. It is in small letters and Punycode.
    DomainBlocked { domain: String },
    /// That was lifted.
    DomainUnblocked { domain: String },
}

domain_event!(BlocklistEvent);

/// Returns a host and each of its parent domains.
pub fn domains_of(host: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(host), |host| Some(host.split_once('.')?.1))
}

impl Blocklist {
    pub const ID: Uuid = Uuid::max();

    /// Parses a domain as an admin typed it. It also accepts a whole URL, and a leading `*.`.
    pub fn domain(typed: &str) -> Result<String, Invalid> {
        let typed = typed.trim().trim_start_matches(['*', '.']);
        let target = Target::parse(typed).or_else(|_| Target::parse(&format!("http://{typed}")));
        let host = target.map(|target| target.host().to_owned()).unwrap_or_default();
        let is_name = host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.[:]".contains(&byte));
        Some(host)
            .filter(|host| is_name && (1..=MAX_DOMAIN_BYTES).contains(&host.len()))
            .ok_or_else(|| Invalid::new("domain", "must be a domain, such as spam.example"))
    }

    pub fn allow(&self, target: &Target) -> Result<(), Refusal> {
        match domains_of(target.host()).find(|domain| self.domains.contains(*domain)) {
            Some(domain) => {
                Err(Refusal::Rule { code: "domain_blocked", detail: format!("links to {domain} are blocked") })
            }
            None => Ok(()),
        }
    }
}

impl Decide for Blocklist {
    type Id = Uuid;
    const SNAPSHOT_FORMAT: i32 = 1;

    fn decide(&self, SetBlocked { domain, blocked }: SetBlocked) -> Result<Vec<BlocklistEvent>, Refusal> {
        match (self.domains.contains(&domain), blocked) {
            (false, true) if self.domains.len() >= MAX_DOMAINS => Err(Refusal::Rule {
                code: "too_many_domains",
                detail: format!("{MAX_DOMAINS} domains are blocked already"),
            }),
            (false, true) => Ok(vec![BlocklistEvent::DomainBlocked { domain }]),
            (true, false) => Ok(vec![BlocklistEvent::DomainUnblocked { domain }]),
            _ => Ok(Vec::new()),
        }
    }
}

impl Aggregate for Blocklist {
    const TYPE: &'static str = "blocklist";
    type Command = SetBlocked;
    type Event = BlocklistEvent;
    type Error = Refusal;
    handled_by_deciding!();

    fn apply(&mut self, event: BlocklistEvent) {
        match event {
            BlocklistEvent::DomainBlocked { domain } => self.domains.insert(domain),
            BlocklistEvent::DomainUnblocked { domain } => self.domains.remove(&domain),
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::execute;

    #[test]
    fn fifty_thousand_domains_can_be_blocked() {
        let mut list = Blocklist { domains: (1..50_000).map(|number| format!("{number}.example")).collect() };
        let mut set = |domain: &str, blocked| execute(&mut list, SetBlocked { domain: domain.to_owned(), blocked });

        set("last.example", true).unwrap();
        assert!(matches!(set("more.example", true), Err(Refusal::Rule { code: "too_many_domains", .. })));
        set("1.example", false).unwrap();
        set("more.example", true).unwrap();
    }

    #[test]
    fn a_domain_has_253_bytes() {
        let domain = |last: usize| Blocklist::domain(&(format!("{}.", "a".repeat(49)).repeat(5) + &"b".repeat(last)));

        assert_eq!(domain(3).unwrap().len(), 253);
        assert_eq!(domain(4).unwrap_err().field, "domain");
    }
}
