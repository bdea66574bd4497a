//! `tocsin schema`: the jobs file's JSON Schema.

use std::process::ExitCode;

use clap::Args;

use crate::failure::Outcome;
use crate::output;

const EXAMPLES: &str = "\
Example:
  tocsin schema > jobs.schema.json

Editors that use Taplo or Tombi find it through a jobs file's first line:
  #:schema ./jobs.schema.json";

/// Print the jobs file's JSON Schema, for editors
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Schema {
    /// Changes nothing: the schema is JSON
    #[arg(long)]
    json: bool,
}

impl Schema {
    pub(crate) fn run(self) -> Outcome {
        output::json(&tocsin_config::jobs_file_schema())?;
        Ok(ExitCode::SUCCESS)
    }
}
