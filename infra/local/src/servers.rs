//! The local Redis and NATS. Their passwords go in files, since any user can read a command line.

use std::path::PathBuf;
use std::time::Duration;

use async_nats::ConnectErrorKind;

use super::folder::{Access, Folder};
use super::{Programs, Result, Server};

const ASK_EVERY: Duration = Duration::from_secs(1);
const ANSWER_WITHIN: Duration = Duration::from_secs(2);
const SILENCES_TO_RESTART: u32 = 3;

pub(super) async fn start_redis(folder: &Folder, programs: &Programs) -> Result<Server> {
    let program = programs.redis()?;
    let Access { port, password } = &folder.state.redis;
    let config = format!(
        "bind 127.0.0.1\nport {port}\nrequirepass {password}\n\
         appendonly yes\nappendfsync everysec\nsave \"\"\nmaxmemory-policy noeviction\n"
    );
    let server = start(folder, "redis", program, &config, &["./server.conf"])?;
    let url = folder.urls().redis;
    let ping = || async {
        let mut connection = redis::Client::open(url.as_str())?.get_multiplexed_async_connection().await?;
        redis::cmd("DBSIZE").exec_async(&mut connection).await
    };
    server.ready(|| async { ping().await.is_ok() }).await
}

pub(super) async fn start_nats(folder: &Folder, programs: &Programs) -> Result<Server> {
    let program = programs.require(&["nats-server"], ["nats-server"; 3])?;
    let Access { port, password } = &folder.state.nats;
    // By default, NATS takes its storage limit from the space that is free when it starts. After a start on a nearly
    // full disk, it would keep refusing Plaza's streams. So the limit is set very high, and each stream has its own
    // limit.
    let config = format!(
        "listen: \"127.0.0.1:{port}\"\nauthorization {{ user: plaza, password: \"{password}\" }}\n\
         jetstream {{ store_dir: \".\", max_file_store: 1P }}\n"
    );
    let server = start(folder, "nats", program, &config, &["-c", "server.conf"])?;
    let options = || async_nats::ConnectOptions::with_user_and_password("plaza".to_owned(), password.clone());
    server.ready(|| async { options().connect(format!("127.0.0.1:{port}")).await.is_ok() }).await
}

/// Restarts NATS when it stops answering. JetStream hangs when its disk is full, and stays hung after there is space
/// again.
pub(super) async fn keep_nats_answering(folder: &Folder, server: &Server) {
    let Access { port, password } = &folder.state.nats;
    let ask = async || {
        let options = async_nats::ConnectOptions::with_user_and_password("plaza".to_owned(), password.clone());
        match options.connect(format!("127.0.0.1:{port}")).await {
            // A refused connection is not a hang. NATS does not listen until it has read its streams, and a dead server
            // is restarted anyway.
            Err(error) => error.kind() == ConnectErrorKind::Io,
            Ok(client) => client.request("$JS.API.STREAM.LIST", "{}".into()).await.is_ok(),
        }
    };
    let mut silences = 0;
    loop {
        tokio::time::sleep(ASK_EVERY).await;
        silences = if tokio::time::timeout(ANSWER_WITHIN, ask()).await == Ok(true) { 0 } else { silences + 1 };
        if silences == SILENCES_TO_RESTART {
            tracing::error!("NATS has stopped answering, as after a full disk; starting it again");
            server.restart();
            silences = 0;
        }
    }
}

fn start(
    folder: &Folder,
    name: &'static str,
    program: PathBuf,
    config: &str,
    arguments: &'static [&str],
) -> Result<Server> {
    let owner = folder.owner.clone();
    let data = folder.data().join(name);
    owner.write(&data.join("server.conf"), config)?;
    Ok(Server::start(name, &folder.dir, move || {
        let mut command = owner.command(&program);
        command.args(arguments).current_dir(&data);
        command
    }))
}
