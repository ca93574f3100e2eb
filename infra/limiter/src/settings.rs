//! Rate limits as the operator has set them. Each limit's default is defined next to the code that applies it.

use std::time::Duration;

use crate::Limit;

const LONGEST_WINDOW: Duration = Duration::from_secs(7 * 86_400);

#[derive(Clone, Debug, PartialEq)]
pub struct Limits {
    /// The limits that differ from their defaults. If a limit is listed twice, the later entry wins.
    changed: Vec<Limit>,
    scale: f64,
}

impl Limits {
    /// Reads changes to the default limits, in the form `buy=10/1s,sign_up=600/1h`.
    pub fn parse(changes: &str, defaults: &[Limit]) -> Result<Self, String> {
        let mut changed = Vec::new();
        for change in changes.split(',').map(str::trim).filter(|change| !change.is_empty()) {
            let (name, count, window) = read(change)
                .ok_or_else(|| format!("\"{change}\" is not like buy=5/1s, with a window from 1s to 7d"))?;
            let default = defaults.iter().find(|limit| limit.name.eq_ignore_ascii_case(name)).ok_or_else(|| {
                let names = Vec::from_iter(defaults.iter().map(|limit| limit.name));
                format!("there is no limit \"{name}\"; there are {}", names.join(", "))
            })?;
            changed.push(Limit { count, window, ..*default });
        }
        Ok(Self { changed, scale: 1.0 })
    }

    /// Replaces a limit's default. A limit that the operator has set still wins.
    pub fn with_default(mut self, limit: Limit) -> Self {
        self.changed.insert(0, limit);
        self
    }

    /// Multiplies the count of every limit.
    pub fn scaled(self, scale: f64) -> Self {
        Self { scale, ..self }
    }

    /// Returns the limit that is in force in place of a default.
    pub fn of(&self, default: Limit) -> Limit {
        let limit = self.changed.iter().rfind(|changed| changed.name == default.name).copied().unwrap_or(default);
        Limit { count: ((f64::from(limit.count) * self.scale).round() as u32).max(1), ..limit }
    }
}

fn read(change: &str) -> Option<(&str, u32, Duration)> {
    let (name, rate) = change.split_once('=')?;
    let (count, window) = rate.split_once('/')?;
    let count = count.trim().parse().ok().filter(|count| *count > 0)?;
    // A unit without a number, as in 5/s, means 1 of that unit. The text is lowercased because humantime reads a
    // capital M as a month.
    let window = window.trim().to_ascii_lowercase();
    let window =
        humantime::parse_duration(&window).or_else(|_| humantime::parse_duration(&format!("1{window}"))).ok()?;
    (Duration::from_secs(1)..=LONGEST_WINDOW).contains(&window).then_some((name.trim(), count, window))
}

#[cfg(test)]
mod tests {
    use super::*;

    const BUY: Limit = Limit::new("buy", 5, 1);

    #[test]
    fn a_limit_is_changed_by_name_and_then_scaled() {
        let limits = Limits::parse(" Buy = 8 / 2M ,", &[BUY]).unwrap().scaled(0.5);

        assert_eq!(limits.of(BUY), Limit::new("buy", 4, 120));
        assert_eq!(limits.of(Limit::new("command", 100, 1)).count, 50);
    }

    #[test]
    fn a_wrong_change_is_named() {
        assert!(Limits::parse("purchase=1/s", &[BUY]).unwrap_err().contains("no limit \"purchase\""));
        assert!(Limits::parse("buy=5/7d", &[BUY]).is_ok());
        for wrong in ["buy", "buy=0/s", "buy=5/0s", "buy=5/604801s", "buy=5/1"] {
            assert!(Limits::parse(wrong, &[BUY]).unwrap_err().contains(wrong));
        }
    }
}
