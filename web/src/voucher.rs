//! What the pages derive from a voucher: the phase of its sale, its limits and its schedule.

use plaza_api::queries::vouchers;
use plaza_domain::stock::Quota;
use plaza_domain::time::Time;
use serde_json::json;

use crate::views::WithPlace;
use crate::visit::Visit;

/// The most units that the API takes in one order.
const MAX_QUANTITY: u32 = 100;

pub(crate) type Voucher = WithPlace<vouchers::Voucher>;

impl Voucher {
    /// Returns when the sale opens. For a recurring sale, that is when its present or its next round opens.
    pub fn opens_at(&self) -> Option<Time> {
        self.round.as_ref().map(|round| round.opens_at).or(self.starts_at)
    }

    pub fn closes_at(&self) -> Option<Time> {
        self.ends_at.into_iter().chain(self.valid_until).min()
    }

    /// Returns when the next round opens, unless the sale ends before that.
    pub fn reopens_at(&self) -> Option<Time> {
        self.next_round_at.filter(|next| self.closes_at().is_none_or(|end| *next < end))
    }

    /// Returns when entries close, if the sale has a draw that is still to be held.
    pub fn draws_at(&self) -> Option<Time> {
        self.draw.as_ref().filter(|draw| !draw.drawn).map(|draw| draw.closes_at)
    }

    /// Returns how many one person may hold, if there is a limit.
    pub fn limit(&self) -> Option<u32> {
        self.per_user_limit.filter(|limit| *limit < Quota::NO_LIMIT)
    }

    pub fn most_in_one_order(&self) -> u32 {
        self.limit().into_iter().chain(self.stock).fold(MAX_QUANTITY, u32::min)
    }

    /// Whether a newcomer cannot buy a unit. While anyone waits, the units that are left are theirs.
    pub fn is_sold_out(&self) -> bool {
        self.remaining == Some(0) || self.waiting > 0
    }

    /// Returns the phase of the sale. `phase.js` keeps it current by the same rules.
    pub fn state(&self, v: &Visit) -> &'static str {
        let has_no_round = self.repeat.is_some() && self.round.is_none();
        let earliest = self.opens_at().map_or(v.now, |at| at.max(v.now));
        match self.draws_at() {
            _ if self.place_closed => "closed",
            _ if has_no_round || self.closes_at().is_some_and(|at| at <= earliest) => "ended",
            _ if self.paused => "paused",
            _ if earliest > v.now => "upcoming",
            Some(at) if at > v.now => "entering",
            Some(_) => "drawing",
            None if self.is_sold_out() => "sold_out",
            None => "open",
        }
    }

    /// Returns the fields that `phase.js` reads, as JSON with the API's names.
    pub fn phase_fields(&self) -> String {
        json!({
            "starts_at": self.starts_at,
            "ends_at": self.ends_at,
            "valid_until": self.valid_until,
            "paused": self.paused,
            "place_closed": self.place_closed,
            "remaining": self.remaining,
            "waiting": self.waiting,
            "repeat": self.repeat,
            "round": self.round,
            "next_round_at": self.next_round_at,
            "draw": self.draw,
        })
        .to_string()
    }

    /// Returns when the rounds of a recurring sale are, such as "Every day, 10:00 – 12:00".
    pub fn schedule(&self, v: &Visit) -> Option<String> {
        let repeat = self.repeat.as_ref()?;
        let days = match repeat.days.len() {
            7 => v.t("Every day", "每天").to_owned(),
            _ => Vec::from_iter(repeat.days.iter().map(|day| v.weekday(day))).join(v.t(", ", "、")),
        };
        let until = repeat.until.as_ref().map(|until| format!(" – {until}")).unwrap_or_default();
        Some(format!("{days}{}{}{until}", v.t(", ", " "), repeat.at))
    }

    /// Returns the shop and the price in one line, for a link's preview.
    pub fn summary(&self, v: &Visit) -> String {
        let shop = self.place.as_ref().map(|place| place.title(v).to_owned());
        let saving = self.saving.map(|saving| format!("{}{}", v.t("Save ", "省"), v.money(&saving, &self.currency)));
        Vec::from_iter([shop, Some(v.price(&self.price, &self.currency)), saving].into_iter().flatten()).join(" · ")
    }

    /// Returns the URL of the voucher's first picture, or else of its place's cover.
    pub fn picture(&self) -> Option<&String> {
        self.images.first().or_else(|| self.place.as_ref()?.cover.as_ref()).map(|image| &image.url)
    }
}
