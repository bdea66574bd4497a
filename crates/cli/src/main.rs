//! A job scheduler that speaks every schedule language.

mod client;
mod commands;
mod failure;
mod input;
mod output;
mod signals;
mod state_dir;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::commands::{check, explain, list, run, serve};
use crate::failure::Failure;

const AFTER_HELP: &str = "\
Examples:
  tocsin run --every 5m --retry 3 -- ./poll.sh
  tocsin next '0 9 * * 1-5' --tz Europe/London
  tocsin explain 'on Mo-Fr @09:00/00:30-17:00'
  tocsin check --jobs jobs.toml
  tocsin serve jobs.toml
  tocsin runs --state failed

The commands from `jobs` to `token` talk to a running server. `tocsin COMMAND --help` says more.

Exit status: 0 for success, 1 when a job or a check failed, 2 for bad usage or bad input.";

/// A job scheduler that speaks every schedule language
#[derive(Parser)]
#[command(name = "tocsin", version, max_term_width = 100, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Run(run::Run),
    Serve(serve::Serve),
    Worker(commands::worker::Worker),
    Next(list::Next),
    Prev(list::Prev),
    Explain(explain::Explain),
    Check(check::Check),
    Convert(commands::convert::Convert),
    Calendar(commands::calendar::Calendar),
    #[command(flatten)]
    Client(commands::client::ClientCommand),
    Simulate(commands::simulate::Simulate),
    Import(commands::import::Import),
    Db(commands::db::Db),
    Schema(commands::schema::Schema),
    Completions(commands::completions::Completions),
    Man(commands::man::Man),
    /// Kill a server's commands when it dies
    #[command(name = tocsin_worker::Watchdog::SUBCOMMAND, hide = true)]
    Watchdog,
}

fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Run(command) => command.run(),
        Command::Serve(command) => command.run(),
        Command::Worker(command) => command.run(),
        Command::Next(command) => command.run(),
        Command::Prev(command) => command.run(),
        Command::Explain(command) => command.run(),
        Command::Check(command) => command.run(),
        Command::Convert(command) => command.run(),
        Command::Calendar(command) => command.run(),
        Command::Client(command) => command.run(),
        Command::Simulate(command) => command.run(),
        Command::Import(command) => command.run(),
        Command::Db(command) => command.run(),
        Command::Schema(command) => command.run(),
        Command::Completions(command) => command.run(&Cli::command()),
        Command::Man(command) => command.run(Cli::command()),
        Command::Watchdog => tocsin_worker::Watchdog::main()
            .map(|()| ExitCode::SUCCESS)
            .map_err(failure::failed),
    };
    outcome.unwrap_or_else(Failure::report)
}
