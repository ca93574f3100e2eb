//! The figures of `docs/limits.md`. They are written out here, so that changing a constant fails a test.

mod fields;
mod files;
mod reads;
mod waits;
mod webhooks;

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use crate::support::files_under;

const FOLDERS: [&str; 11] = [
    "api",
    "assistant",
    "commands",
    "domain",
    "eventsourcing",
    "identity",
    "importers",
    "infra",
    "projections",
    "tests/site",
    "web",
];

fn tests_in(source: &str) -> Vec<String> {
    let lines = Vec::from_iter(source.lines().map(str::trim));
    let marked = lines.windows(2).filter(|pair| pair[0] == "#[test]" || pair[0].starts_with("#[tokio::test"));
    marked.filter_map(|pair| Some(pair[1].split_once("fn ")?.1.split_once('(')?.0.to_owned())).collect()
}

#[test]
fn every_test_that_the_page_of_limits_names_exists() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let files = FOLDERS.iter().flat_map(|folder| files_under(&root.join(folder)));
    let sources = files.filter(|path| path.extension().is_some_and(|extension| extension == "rs"));
    let tests: HashSet<String> = sources.flat_map(|path| tests_in(&fs::read_to_string(path).unwrap())).collect();
    let page = fs::read_to_string(root.join("docs/limits.md")).unwrap();

    let tables = page.split("| Test |\n").skip(1);
    let rows = Vec::from_iter(tables.flat_map(|table| table.lines().skip(1).take_while(|line| line.starts_with('|'))));

    assert!(rows.len() > 50, "only {} rows were found", rows.len());
    for row in rows {
        for name in row.rsplit('|').nth(1).unwrap().split(',').map(|name| name.trim_matches([' ', '`'])) {
            assert!(tests.contains(name), "there is no test \"{name}\" for {row}");
        }
    }
}
