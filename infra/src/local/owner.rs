//! The user that the servers run as. Postgres refuses to run as root, and the others should.

use std::fs;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use nix::unistd::{Uid, User};

use super::{At, LocalError, Result, write_private};

#[derive(Clone)]
pub(super) struct Owner {
    pub name: String,
    /// The user and group to switch to, when this process is root.
    ids: Option<(u32, u32)>,
}

impl Owner {
    /// This process's user. For root: whoever owns the data already, or else the first of three that exists.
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

    pub fn create_dir(&self, path: &Path) -> Result<()> {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(path).at(path)?;
        self.give(path)
    }

    pub fn write(&self, path: &Path, contents: &str) -> Result<()> {
        write_private(path, contents.as_bytes())?;
        self.give(path)
    }

    fn give(&self, path: &Path) -> Result<()> {
        let Some((user, group)) = self.ids else { return Ok(()) };
        std::os::unix::fs::lchown(path, Some(user), Some(group)).at(path)
    }
}
