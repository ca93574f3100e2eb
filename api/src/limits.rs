//! The rate limit of each command route, and of redirects and `/mcp`.

use std::time::Duration;

use plaza_infra::limiter::Limit;

pub(crate) const CODE_ADDRESS_DAILY: &str = "code_address_daily";
pub(crate) const CODE_PHONE: &str = "code_phone";
pub(crate) const CODE_PHONE_DAILY: &str = "code_phone_daily";
pub(crate) const PASSWORD_GUESS: &str = "password_guess";
pub(crate) const SIGN_IN_USERNAME: &str = "sign_in_username";
pub(crate) const REDIRECT: &str = "redirect";
pub(crate) const MCP: &str = "mcp";
const OTHER_COMMANDS: &str = "command";

/// A name, a count, a window in seconds, and the routes that it applies to. A route's limit is for each user, or
/// for each address where no one is signed in. The handlers apply those that have no route.
const DEFAULTS: [(&str, u32, u64, &[&str]); 25] = [
    (OTHER_COMMANDS, 100, 1, &[]),
    ("buy", 5, 1, &["/v1/vouchers/{id}/orders"]),
    ("join", 5, 1, &["/v1/challenges/{id}/participation"]),
    ("pay", 50, 1, &["/v1/orders/{id}/payments"]),
    (
        "manage",
        1000,
        1,
        &[
            "/v1/places",
            "/v1/places/{id}",
            "/v1/places/{id}/reopen",
            "/v1/admin/imports/places",
            "/v1/vouchers",
            "/v1/vouchers/{id}",
            "/v1/challenges",
            "/v1/challenges/{id}",
            "/v1/challenges/{id}/results/{user_id}",
        ],
    ),
    (
        "callback",
        5000,
        1,
        &["/v1/payments/sandbox/{payment_id}/confirm", "/v1/payments/stripe/webhook", "/v1/payments/gateway/callback"],
    ),
    ("scan", 10, 1, &["/v1/places/{id}/scans"]),
    ("post", 600, 600, &["/v1/posts"]),
    ("picture", 300, 600, &["/v1/images", "/v1/me/avatar"]),
    ("follow", 1000, 3600, &["/v1/users/{id}/follow"]),
    ("report", 100, 3600, &["/v1/posts/{id}/reports", "/v1/users/{id}/reports"]),
    ("link", 2000, 600, &["/v1/links"]),
    ("link_import", 60, 3600, &["/v1/links/imports"]),
    (REDIRECT, 1000, 10, &[]),
    ("chat", 600, 600, &["/v1/chats"]),
    ("message", 60, 60, &["/v1/chats/{id}/messages"]),
    (MCP, 600, 60, &[]),
    ("sign_up", 60, 60, &["/v1/users"]),
    ("sign_in", 120, 60, &["/v1/auth/sessions"]),
    (PASSWORD_GUESS, 20, 300, &[]),
    (SIGN_IN_USERNAME, 500, 300, &[]),
    ("code_address", 30, 600, &["/v1/auth/codes"]),
    (CODE_ADDRESS_DAILY, 100, 86_400, &[]),
    (CODE_PHONE, 5, 600, &[]),
    (CODE_PHONE_DAILY, 20, 86_400, &[]),
];

const LONGEST_WINDOW: Duration = Duration::from_secs(7 * 86_400);

#[derive(Clone, Debug, PartialEq)]
pub struct Limits {
    all: [Limit; DEFAULTS.len()],
    /// The names of those that the operator has set.
    chosen: Vec<&'static str>,
}

impl Limits {
    /// The defaults, with changes in the form `buy=10/1s,sign_up=600/1h`.
    pub fn parse(changes: &str) -> Result<Self, String> {
        let mut limits =
            DEFAULTS.map(|(name, count, secs, _)| Limit { name, count, window: Duration::from_secs(secs) });
        let mut chosen = Vec::new();
        for change in changes.split(',').map(str::trim).filter(|change| !change.is_empty()) {
            let (name, count, window) = read(change)
                .ok_or_else(|| format!("\"{change}\" is not like buy=5/1s, with a window from 1s to 7d"))?;
            let known =
                || format!("there is no limit \"{name}\"; there are {}", DEFAULTS.map(|limit| limit.0).join(", "));
            let limit = limits.iter_mut().find(|limit| limit.name.eq_ignore_ascii_case(name)).ok_or_else(known)?;
            (limit.count, limit.window) = (count, window);
            chosen.push(limit.name);
        }
        Ok(Self { all: limits, chosen })
    }

    /// Keeps one address to a quarter of a small daily cap on messages, unless the operator has set its limit.
    pub fn within_sms_cap(mut self, daily_cap: u32) -> Self {
        for limit in self.all.iter_mut().filter(|it| it.name == CODE_ADDRESS_DAILY && !self.chosen.contains(&it.name)) {
            limit.count = limit.count.min(daily_cap.div_ceil(4));
        }
        self
    }

    pub fn scaled(self, scale: f64) -> Self {
        let scaled = |limit: Limit| Limit { count: ((f64::from(limit.count) * scale).round() as u32).max(1), ..limit };
        Self { all: self.all.map(scaled), ..self }
    }

    pub(crate) fn named(&self, name: &str) -> Limit {
        *self.all.iter().find(|limit| limit.name == name).unwrap_or(&self.all[0])
    }

    pub(crate) fn of_route(&self, route: &str) -> Limit {
        self.all[DEFAULTS.iter().position(|(.., routes)| routes.contains(&route)).unwrap_or(0)]
    }
}

fn read(change: &str) -> Option<(&str, u32, Duration)> {
    let (name, rate) = change.split_once('=')?;
    let (count, window) = rate.split_once('/')?;
    let (number, unit) = window.trim().split_at(window.trim().find(|c: char| !c.is_ascii_digit())?);
    let unit_secs = match unit.trim().to_ascii_lowercase().as_str() {
        "s" => 1,
        "m" | "min" => 60,
        "h" => 3600,
        "d" => 86_400,
        _ => return None,
    };
    let number: u32 = if number.is_empty() { 1 } else { number.parse().ok()? };
    let window = Duration::from_secs(u64::from(number) * unit_secs);
    let count = count.trim().parse().ok().filter(|count| *count > 0)?;
    (!window.is_zero() && window <= LONGEST_WINDOW).then_some((name.trim(), count, window))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_is_changed_by_name_and_then_scaled() {
        let limits = Limits::parse(" Buy = 8 / 2m ,").unwrap().scaled(0.5);
        let buy = Limit { name: "buy", count: 4, window: Duration::from_secs(120) };

        assert_eq!(limits.of_route("/v1/vouchers/{id}/orders"), buy);
        assert_eq!(limits.of_route("/v1/me").count, 50);
    }

    #[test]
    fn buying_and_joining_allow_five_a_second() {
        for route in ["/v1/vouchers/{id}/orders", "/v1/challenges/{id}/participation"] {
            let limit = Limits::parse("").unwrap().of_route(route);
            assert_eq!((limit.count, limit.window), (5, Duration::from_secs(1)));
        }
    }

    #[test]
    fn a_wrong_change_is_named() {
        assert!(Limits::parse("purchase=1/s").unwrap_err().contains("no limit \"purchase\""));
        assert!(Limits::parse("buy=5/7d").is_ok());
        for wrong in ["buy", "buy=0/s", "buy=5/0s", "buy=5/604801s", "buy=5/1"] {
            assert!(Limits::parse(wrong).unwrap_err().contains(wrong));
        }
    }

    #[test]
    fn the_documented_rate_limits_are_the_defaults() {
        let (_, table) = include_str!("../../docs/limits.md").split_once("| Name | Default |").unwrap();
        let rows = table.lines().skip(2).take_while(|line| line.starts_with('|'));
        let mut documented = Vec::from_iter(rows.map(|row| {
            let cells = Vec::from_iter(row.split('|').map(|cell| cell.trim_matches([' ', '`'])));
            let (_, count, window) = read(&format!("={}", cells[2])).unwrap();
            (cells[1], count, window.as_secs())
        }));
        let mut defaults = DEFAULTS.map(|(name, count, secs, _)| (name, count, secs));

        documented.sort_unstable();
        defaults.sort_unstable();
        assert_eq!(documented, defaults);
    }
}
