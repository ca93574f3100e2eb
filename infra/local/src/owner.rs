//! The user that the servers run as. Postgres refuses to run as root, and the other servers should not run as root
//! either.

use std::fs;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use nix::unistd::{Uid, User};

use super::{At, LocalError, Result};

#[derive(Clone)]
pub(super) struct Owner {
    pub name: String,
    /// The user and group to switch to, when this process is root.
    ids: Option<(u32, u32)>,
}

impl Owner {
    /// Returns this process's user. If that is root, it returns the data's owner, or else the first of `plaza`,
    /// `postgres` and `nobody` that exists.
    pub fn for_data(data: &Path) -> Result<Self> {
        let me = Uid::effective();
        if !me.is_root() {
            let name = User::from_uid(me).ok().flatten().map_or_else(|| format!("user {me}"), |user| user.name);
            return Ok(Self { name, ids: None });
        }
        let existing = fs::metadata(data).ok().and_then(|data| User::from_uid(data.uid().into()).ok().flatten());
        let named =
            || ["plaza", "postgres", "nobody"].into_iter().find_map(|name| User::from_name(name).ok().flatten());
        let user = existing.filter(|user| !user.uid.is_root()).or_else(named).ok_or_else(|| {
            LocalError::Cannot("the servers cannot run as root; add a user for them: useradd --system plaza".into())
        })?;
        Ok(Self { name: user.name, ids: Some((user.uid.as_raw(), user.gid.as_raw())) })
    }

    /// A command that runs as this user, with none of Plaza's environment but the path to libraries and programs.
    pub fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("LC_ALL", "C").current_dir("/");
        command.envs(["PATH", "LD_LIBRARY_PATH"].into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        if let Some((user, group)) = self.ids {
            command.uid(user).gid(group);
        }
        command
    }

    pub fn can_enter(&self, dir: &Path) -> bool {
        self.command(Path::new("/bin/sh")).args(["-c", ":"]).current_dir(dir).status().is_ok()
    }

    /// Makes the folder that holds all of the servers' data, and gives it to this user.
    pub fn create_dir(&self, path: &Path) -> Result<()> {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(path).at(path)?;
        let Some((user, group)) = self.ids else { return Ok(()) };
        std::os::unix::fs::lchown(path, Some(user), Some(group)).at(path)
    }

    /// Writes a private file inside the data folder. It writes as this user, because root would follow any symbolic
    /// link that the user left there.
    pub fn write(&self, path: &Path, contents: &str) -> Result<()> {
        let mut command = self.command(Path::new("/bin/sh"));
        command.args(["-c", r#"umask 077 && command -p mkdir -p "${0%/*}" && printf %s "$CONTENTS" > "$0""#]);
        let output = command.arg(path).env("CONTENTS", contents).output().at(path)?;
        let said = String::from_utf8_lossy(&output.stderr);
        output.status.success().then_some(()).ok_or_else(|| std::io::Error::other(said.trim())).at(path)
    }
}
