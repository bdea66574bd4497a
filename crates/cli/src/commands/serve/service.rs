//! The life of a server: start, serve, drain.

use std::pin::pin;

use rustix::process::Signal;
use tocsin::Outcome;
use tocsin::internal::{self, Database, Server};
use tocsin_config::Diagnostic;
use tocsin_runtime::StartGate;
use tocsin_worker::Output;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

use super::{Serve, systemd, token};
use crate::failure::{Failure, failed};
use crate::input;
use crate::signals::{Received, Signals};

pub(super) async fn serve(args: Serve) -> Result<(), Failure> {
    let mut signals = Signals::catch().map_err(failed)?;
    // A limit on file size is then an error like a full disk, and not the end of the process.
    let _survives_a_full_file =
        signal(SignalKind::from_raw(Signal::XFSZ.as_raw())).map_err(failed)?;
    tocsin_worker::adopt_orphans().map_err(failed)?;
    // A mistyped zone is refused before anything is made.
    input::host_zone()?;
    let database = Database::open(args.db.as_deref(), args.lease)?;
    let listener = TcpListener::bind(&args.listen).await.map_err(|error| {
        Failure::Failed(
            Diagnostic::error(format!("cannot listen on {}: {error}", args.listen))
                .with_help("give another address to --listen, as in 127.0.0.1:7421"),
        )
    })?;
    let address = listener.local_addr().map_err(failed)?;
    let token = token::administrators(database.store.is_shared())?;
    let (name, node) = (
        database.name.clone(),
        args.node.unwrap_or_else(internal::host_name),
    );
    let gate = StartGate::default();
    let server = Server {
        gate: gate.clone(),
        database,
        options: args.crontab.load_options(),
        output: match args.echo_output {
            true => Output::StoredAndEchoed,
            false => Output::Stored,
        },
    };
    let mut builder = (server.builder().node(&node).lease(args.lease))
        .max_running(args.max_running)
        .web(listener, token);
    builder = args.labels.iter().fold(builder, tocsin::Builder::label);
    builder = args.jobs.iter().fold(builder, tocsin::Builder::jobs_file);
    let scheme = if args.tls_cert.is_some() {
        "https"
    } else {
        "http"
    };
    if let Some((certificate, key)) = args.tls_cert.zip(args.tls_key) {
        builder = builder.tls(certificate, key);
    }
    if let Some(url) = args.public_url {
        builder = builder.public_url(url.to_string());
    }
    let (mut start, mut must_reload, mut must_stop) = (pin!(builder.start()), false, false);
    let scheduler = loop {
        tokio::select! {
            biased;
            started = &mut start => break started?,
            signal = signals.next(), if !must_stop => match signal {
                Received::Hangup => must_reload = true,
                Received::Stop if gate.close() => {
                    tracing::info!("stopped before anything was scheduled");
                    return Ok(());
                }
                Received::Stop => must_stop = true,
            },
        }
    };
    if must_reload {
        scheduler.reload();
    }
    let handle = internal::handle(&scheduler);
    let probed = handle.clone();
    // A database that fails is an answer too, and a restart would not mend it.
    tokio::spawn(systemd::keep_alive(async move || _ = probed.probe().await));
    tracing::info!(database = name, node, "listening on {scheme}://{address}");
    systemd::ready();

    while !must_stop {
        tokio::select! {
            biased;
            Some(_) = handle.outdated() => must_stop = true,
            signal = signals.next() => match signal {
                Received::Stop => must_stop = true,
                Received::Hangup => scheduler.reload(),
            },
            () = handle.stopped() => return Err(failed("the scheduler has stopped unexpectedly")),
        }
    }
    internal::drain(&scheduler);
    systemd::stopping();
    // The first further signal ends the wait, and the next one kills.
    let hurry = async {
        let _ = tokio::time::timeout(args.drain, signals.next_stop()).await;
        internal::give_up(&scheduler);
        signals.next_stop().await;
        handle.kill(Outcome::Lost);
    };
    tokio::select! {
        biased;
        () = handle.stopped() => {}
        () = hurry => {}
    }
    Ok(scheduler.stopped().await?)
}
