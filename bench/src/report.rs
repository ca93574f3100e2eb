//! The medians over the rounds, as Markdown.

use crate::load::{CONNECTIONS, Outcome};
use crate::plaza::{COMMANDS_NODE, EVERY_ROLE};

const TARGETS: [(&str, f64); 2] = [(COMMANDS_NODE, 6.0), (EVERY_ROLE, 1.5)];

struct Round {
    rate: f64,
    p50_ms: f64,
    p99_ms: f64,
    refusal_rate: Option<f64>,
    peak_mib: Option<f64>,
}

#[derive(Default)]
pub struct Report(Vec<(String, Vec<Round>)>);

impl Report {
    pub fn add(&mut self, name: &str, wins: &Outcome, refusals: Option<&Outcome>, peak_mib: Option<f64>) {
        let mut waits: Vec<_> = wins.answers.iter().map(|(_, wait)| wait.as_secs_f64() * 1e3).collect();
        waits.sort_by(f64::total_cmp);
        let p50_ms = waits[waits.len() / 2];
        let p99_ms = waits[waits.len() * 99 / 100];
        let round = Round { rate: wins.rate(), p50_ms, p99_ms, refusal_rate: refusals.map(Outcome::rate), peak_mib };
        eprintln!("  {:>7.0}/s  {name}", round.rate);
        match self.0.iter_mut().find(|(known, _)| known == name) {
            Some((_, rounds)) => rounds.push(round),
            None => self.0.push((name.to_owned(), vec![round])),
        }
    }

    /// A ratio is taken within each round, and then its median over the rounds.
    pub fn print(&self, yardstick: &str) {
        let base = self.0.iter().find(|(name, _)| name == yardstick).map_or(&[][..], |(_, rounds)| rounds);
        println!(
            "\n| {CONNECTIONS} connections | Purchases a second | Ratio | Refusals a second | p50 ms | p99 ms | Peak MiB |"
        );
        println!("|---|--:|--:|--:|--:|--:|--:|");
        let mut verdicts = String::new();
        for (name, rounds) in &self.0 {
            let of = |figure: fn(&Round) -> Option<f64>| median(rounds.iter().filter_map(figure).collect());
            let ratios: Vec<f64> = rounds.iter().zip(base).map(|(round, base)| round.rate / base.rate).collect();
            let ratio = median(ratios.clone()).unwrap_or_default();
            println!(
                "| {name} | {:.0} | {ratio:.2} | {} | {:.1} | {:.1} | {} |",
                of(|round| Some(round.rate)).unwrap_or_default(),
                of(|round| round.refusal_rate).map_or(String::new(), |rate| format!("{rate:.0}")),
                of(|round| Some(round.p50_ms)).unwrap_or_default(),
                of(|round| Some(round.p99_ms)).unwrap_or_default(),
                mib(of(|round| round.peak_mib)),
            );
            if let Some((_, target)) = TARGETS.iter().find(|(targeted, _)| targeted == name) {
                verdicts += &format!("\n{name}: target {target}, {}; by round {ratios:.2?}", verdict(ratio >= *target));
            }
        }
        println!("{verdicts}\nAll counts were checked after each measurement.");
    }
}

pub fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    Some((values.get(values.len().checked_sub(1)? / 2)? + values[values.len() / 2]) / 2.0)
}

pub fn mib(peak: Option<f64>) -> String {
    peak.map_or("unknown".to_owned(), |mib| format!("{mib:.0}"))
}

pub fn verdict(met: bool) -> &'static str {
    if met { "met" } else { "missed" }
}

/// The median over the rounds of one figure of each.
pub fn median_of<R>(rounds: &[R], figure: impl Fn(&R) -> f64) -> f64 {
    median(rounds.iter().map(figure).collect()).unwrap_or_default()
}
