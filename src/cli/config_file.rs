//! `plaza.toml`. Its values become the flags' defaults, so that one parser checks flags, environment variables and the
//! file.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail};
use clap::{Arg, Command};
use toml::{Table, Value};

pub(super) fn with_defaults(mut command: Command) -> Result<Command> {
    let Some(path) = path() else { return Ok(command) };
    let settings = read(&path).with_context(|| path.display().to_string())?;
    for (key, value) in settings {
        let variable = format!("PLAZA_{}", key.to_uppercase().replace('-', "_").trim_start_matches("PLAZA_"));
        let is_it = |arg: &Arg| arg.get_env().is_some_and(|name| name == variable.as_str());
        let all = std::iter::once(&command).chain(command.get_subcommands()).flat_map(Command::get_arguments);
        let Some(setting) = all.into_iter().find(|arg| is_it(arg)).cloned() else {
            let hint = "`plaza serve --help` and `plaza backup --help` list them";
            bail!("{}: there is no setting \"{key}\"; {hint}", path.display());
        };
        let value = text(&value).and_then(|value| checked(setting, value));
        let value = value.with_context(|| format!("{}: {key}", path.display()))?;
        // The default is hidden, because `--help` would otherwise show the passwords in URLs.
        let set = |arg: Arg| if is_it(&arg) { arg.default_value(value.clone()).hide_default_value(true) } else { arg };
        let set_within = |command: Command| command.mut_args(set).mut_subcommands(|inner| inner.mut_args(set));
        command = command.mut_args(set).mut_subcommands(set_within);
    }
    Ok(command)
}

/// Parses the value on its own first, so that an error names the file and not a flag that no one typed.
fn checked(setting: Arg, value: String) -> Result<String> {
    let flag = format!("--{}={value}", setting.get_long().unwrap_or_default());
    match Command::new("plaza").arg(setting).try_get_matches_from(["plaza", &flag]) {
        Ok(_) => Ok(value),
        Err(error) => {
            let said = error.to_string();
            let cause = said.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
            Err(anyhow!("{}", cause.split_whitespace().collect::<Vec<_>>().join(" ")))
        }
    }
}

/// Finds the file's path without the argument parser, because the parser needs its defaults before it can run.
fn path() -> Option<PathBuf> {
    let mut arguments = std::env::args_os().take_while(|argument| argument != "--");
    while let Some(argument) = arguments.next() {
        match argument.to_str().and_then(|argument| argument.strip_prefix("--config")) {
            Some("") => return arguments.next().map(PathBuf::from),
            Some(rest) if rest.starts_with('=') => return Some(rest[1..].into()),
            _ => {}
        }
    }
    let named = std::env::var_os("PLAZA_CONFIG").map(PathBuf::from);
    named.or_else(|| Some(PathBuf::from("plaza.toml")).filter(|usual| usual.exists()))
}

fn read(path: &std::path::Path) -> Result<Table> {
    Ok(crate::settings::read_text(path)?.parse()?)
}

fn text(value: &Value) -> Result<String> {
    match value {
        Value::String(text) => Ok(text.clone()),
        Value::Integer(number) => Ok(number.to_string()),
        Value::Float(number) => Ok(number.to_string()),
        Value::Boolean(flag) => Ok(flag.to_string()),
        Value::Array(items) => Ok(items.iter().map(text).collect::<Result<Vec<_>>>()?.join(",")),
        Value::Table(entries) => {
            let entries = entries.iter().map(|(name, value)| Ok(format!("{name}={}", text(value)?)));
            Ok(entries.collect::<Result<Vec<_>>>()?.join(","))
        }
        _ => Err(anyhow!("must be text, a number, true, false or a list")),
    }
}
