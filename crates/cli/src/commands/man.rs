//! `tocsin man`: a manual page for each command, made from its help.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{fs, io};

use clap::builder::Resettable;
use clap::{Args, Command};
use clap_mangen::roff::{Roff, bold, roman};
use tocsin_config::Diagnostic;

use crate::failure::{Failure, Outcome};

const EXAMPLES: &str = "\
Example:
  tocsin man ~/.local/share/man/man1";

/// Write a manual page for each command
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Man {
    /// Where tocsin.1, tocsin-serve.1 and the others go; made if missing
    folder: PathBuf,
}

impl Man {
    pub(crate) fn run(self, tocsin: Command) -> Outcome {
        let mut tocsin = tocsin.disable_help_subcommand(true);
        tocsin.build();
        fs::create_dir_all(&self.folder)
            .and_then(|()| write_pages(&tocsin, None, &self.folder))
            .map_err(|error| {
                let folder = self.folder.display();
                let message = format!("cannot write manual pages in {folder}: {error}");
                Failure::Failed(Diagnostic::error(message))
            })?;
        Ok(ExitCode::SUCCESS)
    }
}

fn write_pages(command: &Command, parent: Option<&str>, folder: &Path) -> io::Result<()> {
    let name = command.get_display_name().unwrap_or(command.get_name());
    fs::write(
        folder.join(format!("{name}.1")),
        page(command, name, parent)?,
    )?;
    command
        .get_subcommands()
        .filter(|child| !child.is_hide_set())
        .try_for_each(|child| write_pages(child, Some(name), folder))
}

fn page(command: &Command, name: &str, parent: Option<&str>) -> io::Result<Vec<u8>> {
    // Left to itself, the generator lists flags without their values, and reflows examples.
    let usage = command.clone().render_usage().to_string();
    let body = (command.clone())
        .override_usage(usage.trim_start_matches("Usage:").to_owned())
        .after_help(Resettable::Reset)
        .after_long_help(Resettable::Reset);
    let mut page = Vec::new();
    clap_mangen::Man::new(body)
        .title(name.to_uppercase())
        // The generator would leave out an empty date, and shift the other fields.
        .date(r#""""#)
        .source(concat!("Tocsin ", env!("CARGO_PKG_VERSION")))
        .manual("Tocsin Manual")
        .render(&mut page)?;

    let mut ending = Roff::new();
    if let Some(text) = command.get_after_long_help().or(command.get_after_help()) {
        add_examples_and_notes(&mut ending, &text.to_string());
    }
    if let Some(parent) = parent {
        ending.control("SH", ["SEE ALSO"]);
        ending.text([bold(parent), roman("(1)")]);
    }
    ending.to_writer(&mut page)?;
    Ok(page)
}

/// Sets the text that ends a command's help, whose indented lines must stay as they are.
fn add_examples_and_notes(page: &mut Roff, text: &str) {
    let mut section = None;
    for paragraph in text.split("\n\n") {
        let (heading, body) = match paragraph.split_once('\n') {
            Some(("Example:" | "Examples:", examples)) => ("EXAMPLES", examples),
            _ => ("NOTES", paragraph),
        };
        if section.replace(heading) == Some(heading) {
            page.control("PP", []);
        } else {
            page.control("SH", [heading]);
        }
        for line in body.lines() {
            match line.strip_prefix("  ") {
                Some(code) => page.control("EX", []).text([roman(code)]).control("EE", []),
                None => page.text([roman(line)]),
            };
        }
    }
}
