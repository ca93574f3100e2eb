//! The `plaza` binary.

use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    match plaza::cli::run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            // An invalid argument that could only be checked after parsing is reported like any other usage error.
            if let Some(usage) = error.downcast_ref::<clap::Error>() {
                usage.exit();
            }
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
