//! What the site says about itself: who runs it, its logo, its terms and its privacy policy.

use cqrs_es::Aggregate;
use plaza_eventsourcing::{Decide, domain_event, handled_by_deciding};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::text::{optional_line, optional_prose};
use crate::{Invalid, Refusal, version};

const MAX_DETAIL_CHARS: usize = 200;
const MAX_POLICY_CHARS: usize = 50_000;

/// What the footer of every page shows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Details {
    /// The name of the company or the person that runs the site.
    pub operator: Option<String>,
    pub address: Option<String>,
    /// How to reach the operator, such as a phone number and an email address.
    pub contact: Option<String>,
    /// The site's registration with China's Ministry of Industry and Information Technology.
    pub icp_number: Option<String>,
    /// The site's registration with China's public security authorities.
    pub police_number: Option<String>,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::EnumString, strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Policy {
    Terms,
    Privacy,
}

/// A version of each policy. A policy that was never published has none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Versions {
    pub terms_version: Option<u32>,
    pub privacy_version: Option<u32>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SiteProfile {
    pub details: Details,
    /// A JPEG or PNG file, in base64.
    pub logo: Option<String>,
    /// A hash of the logo.
    pub logo_version: i64,
    pub versions: Versions,
    /// A hash of the present text of each policy.
    fingerprints: [Option<i64>; 2],
}

#[derive(Clone, Debug)]
pub enum SiteCommand {
    SetDetails(Details),
    SetLogo(Option<String>),
    /// With `replaces`, it is refused unless that is the present version, which is 0 before the first.
    Publish {
        policy: Policy,
        body: String,
        replaces: Option<u32>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::IntoStaticStr)]
#[serde(tag = "type")]
pub enum SiteProfileEvent {
    /// An admin changed the operator's details, as a whole.
    SiteDetailsChanged(Details),
    /// An admin set or removed the logo, which is a JPEG or PNG file in base64.
    SiteLogoChanged { logo: Option<String> },
    /// An admin published a new version of the terms or of the privacy policy, in Markdown.
    PolicyPublished { policy: Policy, version: u32, body: String },
}

domain_event!(SiteProfileEvent);

impl Details {
    fn cleaned(self) -> Result<Self, Invalid> {
        let line = |field, typed: Option<String>| optional_line(field, typed.as_deref(), MAX_DETAIL_CHARS);
        Ok(Self {
            operator: line("operator", self.operator)?,
            address: line("address", self.address)?,
            contact: line("contact", self.contact)?,
            icp_number: line("icp_number", self.icp_number)?,
            police_number: line("police_number", self.police_number)?,
        })
    }
}

impl Versions {
    pub fn of(self, policy: Policy) -> Option<u32> {
        match policy {
            Policy::Terms => self.terms_version,
            Policy::Privacy => self.privacy_version,
        }
    }
}

impl SiteProfile {
    pub const ID: Uuid = Uuid::max();

    pub fn policy_changed() -> Refusal {
        Refusal::Rule { code: "policy_changed", detail: "there is another version by now; read that one first".into() }
    }
}

impl Decide for SiteProfile {
    type Id = Uuid;
    const SNAPSHOT_FORMAT: i32 = 1;

    fn decide(&self, command: SiteCommand) -> Result<Vec<SiteProfileEvent>, Refusal> {
        Ok(Vec::from_iter(match command {
            SiteCommand::SetDetails(details) => {
                Some(details.cleaned()?).filter(|new| *new != self.details).map(SiteProfileEvent::SiteDetailsChanged)
            }
            SiteCommand::SetLogo(logo) => (logo != self.logo).then_some(SiteProfileEvent::SiteLogoChanged { logo }),
            SiteCommand::Publish { policy, body, replaces } => {
                let body = optional_prose("body", Some(body.trim()), MAX_POLICY_CHARS)?;
                let body = body.ok_or_else(|| Invalid::new("body", "must not be empty"))?;
                let present = self.versions.of(policy).unwrap_or(0);
                if self.fingerprints[policy as usize] == Some(version::of(&body)) {
                    None
                } else if replaces.is_some_and(|seen| seen != present) {
                    return Err(Self::policy_changed());
                } else {
                    Some(SiteProfileEvent::PolicyPublished { policy, version: present + 1, body })
                }
            }
        }))
    }
}

impl Aggregate for SiteProfile {
    const TYPE: &'static str = "site";
    type Command = SiteCommand;
    type Event = SiteProfileEvent;
    type Error = Refusal;
    handled_by_deciding!();

    fn apply(&mut self, event: SiteProfileEvent) {
        match event {
            SiteProfileEvent::SiteDetailsChanged(details) => self.details = details,
            SiteProfileEvent::SiteLogoChanged { logo } => {
                self.logo_version = version::of(&logo);
                self.logo = logo;
            }
            SiteProfileEvent::PolicyPublished { policy, version, body } => {
                self.fingerprints[policy as usize] = Some(version::of(&body));
                match policy {
                    Policy::Terms => self.versions.terms_version = Some(version),
                    Policy::Privacy => self.versions.privacy_version = Some(version),
                }
            }
        }
    }
}
