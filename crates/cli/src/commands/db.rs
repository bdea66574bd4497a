//! `tocsin db`: moving a database, and backing one up.

mod backup;
mod copy;

use clap::{Args, Subcommand};

use crate::failure::Outcome;

/// Copy or back up a database
#[derive(Args)]
pub(crate) struct Db {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Copy(copy::Copy),
    Backup(backup::Backup),
}

impl Db {
    pub(crate) fn run(self) -> Outcome {
        match self.command {
            Command::Copy(command) => command.run(),
            Command::Backup(command) => command.run(),
        }
    }
}
