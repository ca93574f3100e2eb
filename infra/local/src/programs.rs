//! Finds the servers' programs, also where package managers put them outside the `PATH`.

use std::env;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::{LocalError, Result};

/// The folders that are searched, in order.
#[derive(Clone, Debug)]
pub struct Programs {
    folders: Vec<PathBuf>,
}

impl Programs {
    /// Searches only the folders in `path`, which has the form of `PATH`. Without `path`, it searches the usual places.
    pub fn new(path: Option<&std::ffi::OsStr>) -> Self {
        path.map_or_else(Self::default, Self::only)
    }

    fn only(path: &std::ffi::OsStr) -> Self {
        Self { folders: env::split_paths(path).filter_map(|folder| std::path::absolute(folder).ok()).collect() }
    }

    /// Every program of this name, best first.
    pub(super) fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = PathBuf> + 'a {
        let is_program =
            |path: &PathBuf| path.metadata().is_ok_and(|m| m.is_file() && m.permissions().mode() & 0o111 != 0);
        self.folders.iter().map(move |folder| folder.join(name)).filter(is_program)
    }

    pub fn redis(&self) -> Result<PathBuf> {
        self.require(&["redis-server", "valkey-server"], ["redis-server", "redis", "redis-server"])
    }

    /// Returns the first program with any of these names. `packages` are the package names for apt, Homebrew and
    /// conda-forge, which the error message suggests.
    pub(super) fn require(&self, names: &[&str], packages: [&str; 3]) -> Result<PathBuf> {
        names.iter().find_map(|name| self.all(name).next()).ok_or_else(|| missing(names[0], packages))
    }
}

impl Default for Programs {
    /// The `PATH`, then the places used by Debian, Red Hat, Homebrew and the `run` script.
    fn default() -> Self {
        let Self { mut folders } = Self::only(&env::var_os("PATH").unwrap_or_default());
        let usual = ["/usr/bin", "/usr/sbin", "/usr/local/bin", "/usr/local/sbin", "/opt/homebrew/bin"];
        folders.extend(usual.map(PathBuf::from));
        folders.extend(versioned("/usr/lib/postgresql", ""));
        folders.extend(versioned("/usr", "pgsql-"));
        for homebrew in ["/opt/homebrew/opt", "/usr/local/opt", "/home/linuxbrew/.linuxbrew/opt"] {
            folders.extend(versioned(homebrew, "postgresql"));
        }
        folders.push("/opt/plaza/servers/bin".into());
        folders.extend(env::home_dir().map(|home| home.join(".local/share/plaza/servers/bin")));
        Self { folders }
    }
}

/// The `bin` of each folder in `parent` whose name starts with `prefix`, newest version first.
fn versioned(parent: &str, prefix: &str) -> Vec<PathBuf> {
    let entries = Path::new(parent).read_dir().into_iter().flatten().flatten();
    let mut found: Vec<_> = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix)).collect();
    found.sort_by_key(|entry| std::cmp::Reverse(entry.file_name()));
    found.iter().map(|entry| entry.path().join("bin")).collect()
}

pub(super) fn missing(program: &str, [apt, brew, conda]: [&str; 3]) -> LocalError {
    LocalError::Cannot(format!(
        "cannot find {program}. Install it with `apt install {apt}`, `brew install {brew}` or \
         `micromamba install -c conda-forge {conda}`, or name its folder in PLAZA_SERVERS_PATH"
    ))
}
