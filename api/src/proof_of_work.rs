//! When signing up and sending a code need a proof of work, and checking that proof.

use std::net::IpAddr;
use std::sync::Arc;

use chrono::TimeDelta;
use plaza_clock::Clock;
use plaza_domain::Refusal;
use plaza_eventsourcing::Site;
use plaza_limiter::{Limit, SiteLimiter};
use plaza_secrets::altcha::{Challenge, Key};

use crate::problem::ApiResult;

const VALID_FOR_SECS: u64 = 600;
/// Past either of these, a request is not refused, but needs a proof.
pub(crate) const WITHOUT_PROOF: [Limit; 2] = [Limit::new("proof_address", 10, 600), Limit::new("proof_site", 300, 60)];

#[derive(Clone, Copy, Debug, PartialEq, strum::EnumString)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum ProofRule {
    Off,
    /// A proof is needed while the caller's address or the whole site is unusually busy.
    Busy,
    Always,
}

#[derive(Clone)]
pub struct ProofOfWork {
    rule: ProofRule,
    pub(crate) max_number: u32,
    key: Arc<Key>,
    clock: Clock,
}

impl ProofOfWork {
    pub fn new(rule: ProofRule, max_number: u32, site: &Site, clock: Clock) -> Self {
        Self { rule, max_number, key: Key::new(&site.digest("proof of work", &[]).to_be_bytes()).into(), clock }
    }

    pub(crate) fn challenge(&self) -> Challenge {
        self.key.challenge(self.max_number, self.clock.now() + TimeDelta::seconds(VALID_FOR_SECS as i64))
    }

    /// Refuses a request that needs a proof and has no valid one.
    pub(crate) async fn admit(&self, limiter: &SiteLimiter, address: IpAddr, payload: Option<&str>) -> ApiResult<()> {
        let [per_address, per_site] = WITHOUT_PROOF;
        let is_admitted = match (self.rule, payload) {
            (ProofRule::Off, _) => true,
            (_, Some(payload)) => match self.key.solved_by(payload, self.clock.now()) {
                Some(challenge) => limiter.is_first_use("proof", VALID_FOR_SECS, limiter.subject(&challenge)).await?,
                None => false,
            },
            (ProofRule::Always, None) => false,
            (ProofRule::Busy, None) => {
                limiter.attempt(per_address, limiter.subject(&address.to_string())).await?.is_none()
                    && limiter.attempt(per_site, 0).await?.is_none()
            }
        };
        let detail = "solve a new challenge from GET /v1/auth/challenge, and send the solution as altcha";
        if is_admitted { Ok(()) } else { Err(Refusal::Needs { code: "proof_required", detail }.into()) }
    }
}
