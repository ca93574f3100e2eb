//! The rates of the rounds, and the table that shows their medians.

use crate::library::Library;

/// The rounds of one library at its best setting.
pub struct Measured {
    pub library: Library,
    pub setting: String,
    pub rates: Vec<f64>,
}

impl Measured {
    fn median(&self) -> f64 {
        let mut rates = self.rates.clone();
        rates.sort_by(f64::total_cmp);
        rates[(rates.len() - 1) / 2].midpoint(rates[rates.len() / 2])
    }
}

pub struct Row {
    pub title: &'static str,
    /// How many times as fast as the best rival plaza-eventsourcing should be.
    pub target: f64,
    /// The results are in the order of [`Library::ALL`].
    pub results: Vec<Measured>,
}

impl Row {
    fn ratio(&self) -> f64 {
        let best = |is_plaza: bool| {
            let results = self.results.iter().filter(|result| (result.library == Library::Plaza) == is_plaza);
            results.map(Measured::median).fold(0.0, f64::max)
        };
        best(true) / best(false)
    }

    fn line(&self) -> String {
        let cell = |result: &Measured| format!("{:.0} ({})", result.median(), result.setting);
        let cells: Vec<String> = self.results.iter().map(cell).collect();
        let ratio = self.ratio();
        let verdict = if ratio >= self.target { "met" } else { "missed" };
        format!("| {} | {} | {ratio:.2}x | {}x, {verdict} |", self.title, cells.join(" | "), self.target)
    }
}

pub fn table(rows: &[Row]) -> String {
    let names = Library::ALL.map(Library::name).join(" | ");
    let mut lines = vec![format!("| Measurement | {names} | Ratio to the best rival | Target |")];
    lines.push("|---".repeat(Library::ALL.len() + 3) + "|");
    lines.extend(rows.iter().map(Row::line));
    lines.join("\n")
}
