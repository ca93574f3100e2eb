//! The things that the site lets only people with a verified phone number do.

use std::str::FromStr;

use plaza_domain::{Caller, Refusal};

#[derive(Clone, Copy, Debug, PartialEq, strum::EnumString)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Activity {
    /// Any post, with or without a rating.
    Posts,
    Reviews,
    Orders,
    /// Short links to other sites.
    Links,
}

#[derive(Clone, Debug, Default)]
pub struct PhoneRule(pub Vec<Activity>);

impl PhoneRule {
    /// The site's staff need no number.
    pub fn admit(&self, caller: Caller, activity: Activity) -> Result<(), Refusal> {
        let applies =
            self.0.contains(&activity) || (activity == Activity::Reviews && self.0.contains(&Activity::Posts));
        if applies && !caller.has_phone && !caller.role.is_site_staff() {
            return Err(Refusal::PHONE_REQUIRED);
        }
        Ok(())
    }
}

impl FromStr for PhoneRule {
    type Err = &'static str;

    fn from_str(typed: &str) -> Result<Self, Self::Err> {
        let words =
            typed.split([',', '，', ';', ' ']).filter(|word| !word.is_empty() && !word.eq_ignore_ascii_case("none"));
        let activities = words.map(str::parse).collect::<Result<_, _>>();
        activities.map(Self).map_err(|_| "must be some of posts, reviews, orders and links, or none")
    }
}
