//! The program: `serve`, and all of the library's subcommands.

use std::net::SocketAddr;

use bank::Bank;
use clap::{Parser, Subcommand};
use plaza_eventsourcing::{Application, CancellationToken, Namespace, cli};

#[derive(Parser)]
struct Arguments {
    #[arg(long, env = "DATABASE_URL", hide_env_values = true)]
    database_url: String,
    #[command(flatten)]
    output: cli::Output,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Migrate the database, and run the HTTP API and the workers
    Serve {
        #[arg(default_value = "127.0.0.1:3000")]
        address: SocketAddr,
    },
    #[command(flatten)]
    Library(cli::Command),
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let arguments = Arguments::parse();
    let mut app = Application::connect(&Namespace::new("bank"), &arguments.database_url).await?;
    let bank = Bank::register(&mut app);
    let address = match arguments.command {
        Command::Library(command) => return command.run(&app, arguments.output).await,
        Command::Serve { address } => address,
    };
    app.migrate().await?;
    let listener = tokio::net::TcpListener::bind(address).await?;
    let stop = CancellationToken::new();
    let workers = tokio::spawn(app.run_workers(stop.clone()));
    println!("http://{}", listener.local_addr()?);
    axum::serve(listener, bank::http::router(bank)).with_graceful_shutdown(cli::stop_signal()?).await?;
    stop.cancel();
    Ok(workers.await?)
}
