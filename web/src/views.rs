//! What several pages read from the API. Its document at `/docs` describes each field.

use std::collections::BTreeMap;

use plaza_domain::Currency;
use plaza_domain::time::Time;
use serde::Deserialize;
use uuid::Uuid;

use crate::visit::Visit;

#[derive(Deserialize)]
pub(crate) struct List<T> {
    pub items: Vec<T>,
    pub next: Option<String>,
}

impl<T> Default for List<T> {
    fn default() -> Self {
        Self { items: Vec::new(), next: None }
    }
}

#[derive(Clone, Deserialize)]
pub(crate) struct Me {
    pub id: Uuid,
    pub role: String,
    pub name: Option<String>,
    pub language: Option<String>,
    pub username: Option<String>,
    pub phone: Option<String>,
    pub avatar_url: Option<String>,
    pub suspended: bool,
}

#[derive(Deserialize)]
pub(crate) struct Person {
    pub id: Uuid,
    pub name: Option<String>,
    pub avatar_url: Option<String>,
}

#[derive(Default, Deserialize)]
pub(crate) struct Place {
    pub id: Uuid,
    pub name: String,
    pub other_names: BTreeMap<String, String>,
    pub category: String,
    pub lat: Option<f64>,
    pub lon: Option<f64>,
    pub address: Option<String>,
    pub district: Option<String>,
    pub phone: Option<String>,
    pub website: Option<String>,
    pub opening_hours: Option<String>,
    pub average_price: Option<i64>,
    pub currency: Option<Currency>,
    pub rating: Option<f64>,
    pub review_count: i64,
    pub dishes: Vec<String>,
    pub keywords: Vec<String>,
}

impl Place {
    /// In the visitor's language, if it has such a name.
    pub fn title(&self, v: &Visit) -> &str {
        self.other_names.get(v.t("en", "zh")).unwrap_or(&self.name)
    }

    pub fn other_title(&self, v: &Visit) -> Option<&String> {
        [Some(&self.name), self.other_names.get(v.t("zh", "en"))]
            .into_iter()
            .flatten()
            .find(|name| *name != self.title(v))
    }

    /// One line, as for a link's preview.
    pub fn summary(&self, v: &Visit) -> String {
        let parts = [Some(v.category(&self.category)), self.district.clone(), self.address.clone()];
        Vec::from_iter(parts.into_iter().flatten()).join(" · ")
    }

    /// The first of its numbers, as a phone takes it.
    pub fn dialled(&self) -> String {
        let first = self.phone.iter().flat_map(|phone| phone.chars()).take_while(|c| !";,，；/".contains(*c));
        first.filter(|c| c.is_ascii_digit() || *c == '+').collect()
    }

    /// Only a web address is ever a link.
    pub fn link(&self) -> Option<&String> {
        self.website.as_ref().filter(|url| url.starts_with("https://") || url.starts_with("http://"))
    }
}

#[derive(Deserialize)]
pub(crate) struct Voucher {
    pub id: Uuid,
    pub place_id: Uuid,
    pub title: String,
    pub price: i64,
    pub currency: Currency,
    pub stock: Option<i64>,
    pub remaining: Option<i64>,
    pub per_user_limit: Option<i64>,
    pub starts_at: Option<Time>,
    pub ends_at: Option<Time>,
    pub pay_within_secs: i64,
    pub valid_from: Option<Time>,
    pub valid_until: Option<Time>,
    pub refundable: bool,
    pub paused: bool,
    pub terms_version: u32,
    #[serde(skip)]
    pub place: Option<Place>,
}

impl Voucher {
    pub fn closes_at(&self) -> Option<Time> {
        self.ends_at.into_iter().chain(self.valid_until).min()
    }

    pub fn state(&self, v: &Visit) -> &'static str {
        match self {
            _ if self.closes_at().is_some_and(|at| at <= v.now) => "ended",
            Self { paused: true, .. } => "paused",
            Self { starts_at: Some(at), .. } if *at > v.now => "upcoming",
            Self { remaining: Some(0), .. } => "sold_out",
            _ => "open",
        }
    }
}

#[derive(Deserialize)]
pub(crate) struct Challenge {
    pub id: Uuid,
    pub place_id: Uuid,
    pub place_name: Option<String>,
    pub title: String,
    pub description: Option<String>,
    pub status: String,
    pub slots: i64,
    pub joined: i64,
    pub waiting: i64,
    pub completed: i64,
    pub points: i64,
    pub starts_at: Time,
    pub ends_at: Time,
    pub signup_open: bool,
    pub signup_opens_at: Option<Time>,
    pub signup_closes_at: Option<Time>,
}

#[derive(Deserialize)]
pub(crate) struct Participant {
    pub user_id: Uuid,
    pub name: Option<String>,
    pub status: String,
    pub completed: bool,
}

#[derive(Deserialize)]
pub(crate) struct Post {
    pub id: Uuid,
    pub author: Person,
    pub title: Option<String>,
    pub body: String,
    pub images: Vec<Image>,
    pub place_id: Option<Uuid>,
    pub rating: Option<i64>,
    pub likes: i64,
    pub liked: bool,
    pub hidden: bool,
    pub created_at: Time,
    #[serde(skip)]
    pub place: Option<Place>,
}

impl Post {
    pub fn excerpt(&self) -> &str {
        self.body.char_indices().nth(240).map_or(&self.body, |(end, _)| &self.body[..end])
    }
}

#[derive(Deserialize)]
pub(crate) struct Image {
    pub url: String,
    pub thumbnail_url: String,
    pub width: u32,
    pub height: u32,
}
