//! The local Redis and NATS. Their passwords go in files, since any user can read a command line.

use std::path::PathBuf;

use super::folder::{Access, Folder};
use super::{Programs, Result, Server};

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
    let config = format!(
        "listen: \"127.0.0.1:{port}\"\nauthorization {{ user: plaza, password: \"{password}\" }}\n\
         jetstream {{ store_dir: \".\" }}\n"
    );
    let server = start(folder, "nats", program, &config, &["-c", "server.conf"])?;
    let options = || async_nats::ConnectOptions::with_user_and_password("plaza".to_owned(), password.clone());
    server.ready(|| async { options().connect(format!("127.0.0.1:{port}")).await.is_ok() }).await
}

fn start(
    folder: &Folder,
    name: &'static str,
    program: PathBuf,
    config: &str,
    arguments: &'static [&str],
) -> Result<Server> {
    let (owner, data) = (folder.owner.clone(), folder.data().join(name));
    owner.write(&data.join("server.conf"), config)?;
    Ok(Server::start(name, &folder.dir, move || {
        let mut command = owner.command(&program);
        command.args(arguments).current_dir(&data);
        command
    }))
}
