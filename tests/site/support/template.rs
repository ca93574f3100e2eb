//! An empty database that is made once and copied for each test, since `initdb` takes longer than most tests do.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use plaza_local::{Programs, Stack};
use serde_json::Value;
use tokio::sync::OnceCell;

use super::open_tempdir;

/// In memory, so that nothing is left to remove.
struct Template {
    archive: Vec<u8>,
    state: String,
}

static TEMPLATE: OnceCell<Template> = OnceCell::const_new();

impl Template {
    async fn make(programs: &Programs) -> Self {
        let dir = open_tempdir();
        drop(Stack::start(dir.path(), programs).await.unwrap());
        let mut state: Value = serde_json::from_slice(&std::fs::read(dir.path().join("stack.json")).unwrap()).unwrap();
        for server in ["postgres", "redis", "nats"] {
            state[server]["port"] = 0.into();
        }
        let packed = Command::new("tar").args(["-cf", "-", "data"]).current_dir(&dir).output().unwrap();
        assert!(packed.status.success(), "{}", String::from_utf8_lossy(&packed.stderr));
        Self { archive: packed.stdout, state: state.to_string() }
    }
}

pub async fn new_stack(dir: &Path) -> Stack {
    let programs = Programs::new(std::env::var_os("PLAZA_SERVERS_PATH").as_deref());
    let template = TEMPLATE.get_or_init(|| Template::make(&programs)).await;
    let mut tar = Command::new("tar").args(["-xpf", "-"]).current_dir(dir).stdin(Stdio::piped()).spawn().unwrap();
    tar.stdin.take().unwrap().write_all(&template.archive).unwrap();
    assert!(tar.wait().unwrap().success());
    std::fs::write(dir.join("stack.json"), &template.state).unwrap();
    Stack::start(dir, &programs).await.unwrap()
}
