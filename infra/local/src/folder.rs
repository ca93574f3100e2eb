//! A stack's folder, its lock, and what is remembered there between starts.

use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::owner::Owner;
use super::{At, LocalError, Result, child};

const SYSTEM_FOLDER: &str = "/var/lib/plaza";

#[derive(Clone, Debug)]
pub struct Urls {
    pub database: String,
    pub redis: String,
    pub nats: String,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Access {
    pub port: u16,
    pub password: String,
}

#[derive(Serialize, Deserialize)]
pub(super) struct State {
    pub postgres: Access,
    pub redis: Access,
    pub nats: Access,
    pub system_folder: Option<PathBuf>,
    /// The folder that this file was in at the last start.
    last_dir: Option<String>,
    /// Once this is true, a missing database is reported as lost, instead of being created as on a first start.
    pub has_database: bool,
}

impl State {
    fn new() -> Self {
        let access = || Access { port: 0, password: Uuid::new_v4().simple().to_string() };
        Self {
            postgres: access(),
            redis: access(),
            nats: access(),
            system_folder: None,
            last_dir: None,
            has_database: false,
        }
    }

    pub fn read(dir: &Path) -> Result<Option<Self>> {
        let path = dir.join("stack.json");
        match fs::read(&path) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
            json => serde_json::from_slice(&json.at(&path)?).map_err(std::io::Error::other).at(&path),
        }
    }

    /// Refuses a copy of a stack's folder whose data is in a system folder. The copy does not include that data, and
    /// would write to the original's.
    fn require_not_a_copy(&self, dir: &Path) -> Result<()> {
        let Some((data, original)) = self.system_folder.as_ref().zip(self.last_dir.as_ref()) else { return Ok(()) };
        let is_original = Path::new(original).canonicalize().is_ok_and(|original| original == dir);
        if is_original || Self::read(original.as_ref())?.is_none_or(|state| state.system_folder != self.system_folder) {
            return Ok(());
        }
        Err(LocalError::Cannot(format!(
            "this folder is a copy of {original}, whose data is in {}. Copy that too, with `cp -a`, and name the \
             copy as system_folder in this stack.json",
            data.display()
        )))
    }

    fn urls(&self) -> Urls {
        let at = |Access { port, password }: &Access| format!("{password}@127.0.0.1:{port}");
        Urls {
            database: format!("postgres://plaza:{}/plaza", at(&self.postgres)),
            redis: format!("redis://:{}", at(&self.redis)),
            nats: format!("nats://plaza:{}", at(&self.nats)),
        }
    }
}

pub(super) struct Folder {
    pub dir: PathBuf,
    pub state: State,
    pub owner: Owner,
    _lock: File,
}

impl Folder {
    /// Locks the folder for this process, and stops any servers that a killed earlier process left running.
    pub fn open(dir: &Path) -> Result<Self> {
        let make = || {
            fs::create_dir_all(dir)?;
            let mut private = fs::DirBuilder::new();
            ["run", "logs"].iter().try_for_each(|name| private.recursive(true).mode(0o700).create(dir.join(name)))?;
            dir.canonicalize()
        };
        let dir = make().map_err(|error| {
            LocalError::Cannot(format!("cannot use {} as a folder ({error}); choose another with --dir", dir.display()))
        })?;
        let path = dir.join("run/plaza.lock");
        let lock = File::create(&path).at(&path)?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => return Err(LocalError::InUse(dir)),
            locked => locked.map_err(std::io::Error::from).at(&path)?,
        }
        child::end_leftovers(&dir)?;

        let mut state = State::read(&dir)?.unwrap_or_else(State::new);
        state.require_not_a_copy(&dir)?;
        state.last_dir = Some(dir.to_string_lossy().into_owned());
        let mut taken = Vec::new();
        for access in [&mut state.postgres, &mut state.redis, &mut state.nats] {
            taken.push(free_port(access.port)?);
            access.port = taken.last().map_or(0, |(port, _)| *port);
        }
        let data = state.system_folder.clone().unwrap_or_else(|| dir.join("data"));
        let mut folder = Self { owner: Owner::for_data(&data)?, dir, state, _lock: lock };
        folder.place_data()?;
        folder.save()?;
        Ok(folder)
    }

    pub fn running(dir: &Path) -> Result<Option<Urls>> {
        let state = State::read(dir)?;
        let locked = File::open(dir.join("run/plaza.lock")).is_ok_and(|lock| lock.try_lock_shared().is_err());
        Ok(state.filter(|_| locked).map(|state| state.urls()))
    }

    pub fn urls(&self) -> Urls {
        self.state.urls()
    }

    pub fn data(&self) -> PathBuf {
        self.state.system_folder.clone().unwrap_or_else(|| self.dir.join("data"))
    }

    pub fn save(&self) -> Result<()> {
        let path = self.dir.join("stack.json");
        write_private(&path, &serde_json::to_vec_pretty(&self.state).map_err(std::io::Error::other).at(&path)?)
    }

    /// Makes the data folder where the servers' user can reach it. No existing permission is changed.
    fn place_data(&mut self) -> Result<()> {
        if !self.state.has_database {
            if self.state.system_folder.is_none() && !self.owner.can_enter(&self.dir) {
                let parent = Path::new(SYSTEM_FOLDER);
                if !parent.exists() {
                    fs::create_dir_all(parent).at(parent)?;
                    fs::set_permissions(parent, std::os::unix::fs::PermissionsExt::from_mode(0o755)).at(parent)?;
                }
                self.state.system_folder = Some(parent.join(Uuid::new_v4().simple().to_string()));
            }
            self.owner.create_dir(&self.data())?;
        }
        let data = self.data();
        if data.exists() && !self.owner.can_enter(&data) {
            let user = &self.owner.name;
            let data = data.display();
            return Err(LocalError::Cannot(format!(
                "the servers run as {user}, who cannot enter {data}; move the folder to where that user can"
            )));
        }
        Ok(())
    }
}

/// Returns a free port. The last port is kept if possible, so that other nodes find the stack again. A new port is
/// below the system's range for outgoing connections, because such a connection could take the port before the server
/// does.
fn free_port(last: u16) -> Result<(u16, TcpListener)> {
    let fresh = std::iter::repeat_with(|| rand::random_range(15_000..32_000)).take(200);
    let mut candidates = Some(last).filter(|port| *port != 0).into_iter().chain(fresh);
    let free = candidates.find_map(|port| Some((port, TcpListener::bind((Ipv4Addr::LOCALHOST, port)).ok()?)));
    free.ok_or_else(|| LocalError::Cannot("no port on 127.0.0.1 is free".into()))
}

/// Replaces a file atomically and durably, readable only by its owner.
pub fn write_private(path: &Path, contents: &[u8]) -> Result<()> {
    let draft = path.with_extension("draft");
    let write = || {
        let _ = fs::remove_file(&draft);
        let mut file = File::options().write(true).create_new(true).mode(0o600).open(&draft)?;
        // The owner is kept, so that one start as root does not take the file away from its user.
        if let Ok(old) = fs::metadata(path) {
            std::os::unix::fs::fchown(&file, Some(old.uid()), None)?;
        }
        file.write_all(contents)?;
        file.sync_all()?;
        fs::rename(&draft, path)?;
        path.parent().map_or(Ok(()), |parent| File::open(parent)?.sync_all())
    };
    write().at(path)
}
