//! The life of a worker: start, work, drain.

use std::env;

use rustix::process::Signal;
use tocsin::{Outcome, internal};
use tocsin_config::Diagnostic;
use tocsin_remote::{Access, Error, Remote, Servers, Settings, Spool};
use tocsin_worker::{Commands, Output, Stop, Watchdog};
use tokio::signal::unix::{SignalKind, signal};

use super::Worker;
use crate::commands::serve::systemd;
use crate::failure::{Failure, failed};
use crate::input;
use crate::signals::Signals;

const RUNS: [&str; 5] = ["command", "conditions", "http", "javascript", "noop"];

pub(super) async fn work(args: Worker, token: String) -> Result<(), Failure> {
    let mut signals = Signals::catch().map_err(failed)?;
    // A limit on file size is then an error like a full disk, and not the end of the process.
    let _survives_a_full_file =
        signal(SignalKind::from_raw(Signal::XFSZ.as_raw())).map_err(failed)?;
    let drain = args.drain;
    let remote = start(args, token)?;
    tokio::spawn(systemd::keep_alive(async || {}));
    // A server that is not up yet is no reason to hold up the machine's start.
    systemd::ready();

    let steer = async {
        signals.next_stop().await;
        remote.drain();
        systemd::stopping();
        // The first further signal ends the wait, and the next one kills.
        let _ = tokio::time::timeout(drain, signals.next_stop()).await;
        tracing::warn!("stopping the attempts that are still running; they are marked lost");
        remote.stop_all(Stop::Gently(Outcome::Lost));
        signals.next_stop().await;
        remote.stop_all(Stop::Now(Outcome::Lost));
        remote.stopped().await
    };
    let stopped = tokio::select! {
        biased;
        stopped = remote.stopped() => stopped,
        stopped = steer => stopped,
    };
    tracing::info!("stopped");
    stopped.map_err(explain)
}

fn start(args: Worker, token: String) -> Result<Remote, Failure> {
    tocsin_worker::adopt_orphans().map_err(failed)?;
    input::host_zone()?;
    let access = Access {
        addresses: args.url,
        token,
        ca_file: args.ca_file,
        allows_plain_http: args.allow_http,
    };
    let servers = Servers::new(&access).map_err(explain)?;
    let mut settings = Settings::new(args.node.unwrap_or_else(internal::host_name), servers);
    settings.client = "tocsin".into();
    settings.max_running = args.max_running as usize;
    settings.runs = RUNS.map(Into::into).into();
    settings.allow = Some(args.allow).filter(|it| !it.is_empty());
    if let Some(folder) = &args.cwd {
        env::set_current_dir(folder).map_err(|error| {
            Diagnostic::error(format!("cannot work in {}: {error}", folder.display()))
        })?;
    }
    let root = internal::state_folder()?.join("worker");
    let spool = Spool::create(&root, &settings).map_err(|error| {
        let message = format!("cannot make a spool in {}: {error}", root.display());
        let help = "set XDG_STATE_HOME to a folder that this user can write in";
        Failure::Failed(Diagnostic::error(message).with_help(help))
    })?;
    let watchdog = Watchdog::for_file(&spool.watchdog_file()).map_err(failed)?;
    settings.spool = Some(spool);
    let worker = tocsin_worker::Worker::new(match args.echo_output {
        true => Output::StoredAndEchoed,
        false => Output::Stored,
    });
    Remote::start(settings, worker.with(Commands::new(Some(watchdog)))).map_err(explain)
}

fn explain(error: Error) -> Failure {
    let diagnostic = Diagnostic::error(error.to_string());
    match error {
        Error::PlainHttp(_) => diagnostic
            .with_help("use https, or give --allow-http on a network that you trust")
            .into(),
        Error::Invalid(_) => diagnostic.into(),
        Error::Untrusted(..) => Failure::Failed(diagnostic.with_help(
            "the certificate must name that host; give a private authority's to --ca-file",
        )),
        Error::Token(..) => Failure::Failed(
            diagnostic.with_help("make one with `tocsin token create NAME --role worker`"),
        ),
        _ => Failure::Failed(diagnostic),
    }
}
