//! `tocsin completions`: a shell's script for completing commands and flags.

use std::process::ExitCode;

use clap::{Args, Command};
use clap_complete::Shell;

use crate::failure::Outcome;
use crate::output;

const EXAMPLES: &str = "\
Examples:
  tocsin completions bash > ~/.local/share/bash-completion/completions/tocsin
  tocsin completions zsh > ~/.zfunc/_tocsin
  tocsin completions fish > ~/.config/fish/completions/tocsin.fish

For zsh, the folder must be in `fpath` before `compinit` runs.";

/// Print the script with which a shell completes commands and flags
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Completions {
    /// The shell
    shell: Shell,
}

impl Completions {
    pub(crate) fn run(self, tocsin: &Command) -> Outcome {
        // The generators would offer hidden commands too.
        let shown = tocsin.get_subcommands().filter(|it| !it.is_hide_set());
        let mut offered = Command::new("tocsin")
            .version(env!("CARGO_PKG_VERSION"))
            .subcommands(shown.cloned());
        // They also panic if a write fails, which one to memory does not.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut offered, tocsin.get_name(), &mut script);
        output::verbatim(&String::from_utf8_lossy(&script))?;
        Ok(ExitCode::SUCCESS)
    }
}
