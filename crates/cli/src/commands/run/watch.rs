//! `--watch` and `--settle`.

use std::time::Duration;

use clap::Args;
use tocsin_config::{Diagnostic, Source};
use tocsin_engine::{Job, Watch};
use tocsin_schedule::EventKind;

use crate::input;

#[derive(Args)]
#[command(next_help_heading = "Files")]
pub(super) struct WatchArgs {
    /// The files for `on file polling` or `on new file arrives`. Quote it, as in 'outbox/*.edi'
    #[arg(long, value_name = "GLOB")]
    watch: Option<String>,

    /// How long a file's size and modification time must stay the same [default: 2s]
    #[arg(long, value_name = "DURATION", value_parser = input::duration, requires = "watch")]
    settle: Option<Duration>,
}

impl WatchArgs {
    /// What the job is to watch. It must already have its schedule.
    pub(super) fn resolve(self, job: &Job) -> Result<Option<Watch>, Diagnostic> {
        if job.awaits(EventKind::SessionEnds) {
            return Err(
                Diagnostic::error("`tocsin run` does not support session events").with_help(
                    "they are posted to a server: put the job in a file for `tocsin serve`",
                ),
            );
        }
        let need = match &job.schedule {
            Some(schedule) if schedule.polls_files() => Some("file polling needs"),
            _ if job.awaits(EventKind::FileArrives) => Some("in `tocsin run`, file events need"),
            _ => None,
        };
        match (self.watch, need) {
            (None, None) => Ok(None),
            (None, Some(need)) => Err(Diagnostic::error(format!("{need} --watch"))
                .with_help("name the files, as in: --watch 'outbox/*.edi'")),
            (Some(_), None) => Err(Diagnostic::error(
                "--watch applies only with a --schedule that has `on file polling` or `on new file arrives`",
            )
            .with_help("as in: --schedule 'on file polling continuously'")),
            (Some(glob), Some(_)) => watch(glob, self.settle.unwrap_or(Watch::SETTLE)).map(Some),
        }
    }
}

fn watch(glob: String, settle: Duration) -> Result<Watch, Diagnostic> {
    let base = std::env::current_dir()
        .map_err(|error| Diagnostic::error(format!("cannot find the working folder: {error}")))?;
    let watch = Watch {
        base: base.into(),
        glob,
        settle,
    };
    match watch.pattern() {
        Ok(_) => Ok(watch),
        Err(error) => Err(Diagnostic::error(error.message)
            .at(&Source::inline("--watch", watch.glob), error.span)
            .with_help(error.help)),
    }
}
