//! An alert as a process's input.

use std::collections::BTreeSet;
use std::future::pending;
use std::process;
use std::time::Duration;

use tocsin_engine::{Alert, Command};

use super::{Undelivered, details, text, too_long};
use crate::blocking::Share;
use crate::command::process_of;
use crate::launch::{Launch, Stage};
use crate::pipes::{Capture, Feed, Pipes};
use crate::reaper::Exit;
use crate::secrets::Secrets;
use crate::session::Session;

const KILL_AFTER: Duration = Duration::from_secs(2);
/// So much of the end of a failed command's output is shown.
const SHOWN_BYTES: usize = 300;

pub(super) async fn send(
    action: &Command,
    withheld: &BTreeSet<String>,
    alert: &Alert,
    timeout: Duration,
    secrets: &mut Secrets,
) -> Result<(), Undelivered> {
    if !crate::command::is_allowed() {
        return Err(text("this program has no runner for commands").into());
    }
    let input = serde_json::to_string(alert).map_err(text)? + "\n";
    let command = prepare(action, withheld, alert, secrets)?;
    let mut output = Vec::new();
    let mut keep_end = |bytes: &[u8]| {
        output.extend_from_slice(bytes);
        output.drain(..output.len().saturating_sub(SHOWN_BYTES));
    };
    let deadline = tokio::time::Instant::now() + timeout;
    let program = action.program.name.to_string();
    let share = Share::of(
        "notifier",
        (
            &program,
            command.get_current_dir(),
            command.get_args().collect::<Vec<_>>(),
        ),
    );
    let start = move |launch: &Launch| {
        let (pipes, streams) = Pipes::new(true, true, None).map_err(text)?;
        let session = Session::spawn(command, streams, None, None, None, launch);
        Ok((
            session.map_err(|error| format!("cannot start `{program}`: {error}"))?,
            pipes,
        ))
    };
    let started = Launch::run(share, start, tokio::time::sleep_until(deadline)).await;
    let late = |((), stage): ((), Stage)| format!("it timed out while {}", stage.describe(action));
    let (mut session, pipes) = started.map_err(late)??;
    let (stdin, stdout) = (pipes.input.zip(pipes.output)).ok_or_else(|| text("it has no pipes"))?;
    let feed = Feed::new(stdin, &input).map_err(text)?;
    let mut capture = Capture::new(stdout, secrets.mask(), &mut keep_end).map_err(text)?;
    let supervise = async {
        let exit = tokio::time::timeout_at(deadline, session.leader_exit()).await;
        let exit = (exit.ok().or_else(|| session.past_exit())).ok_or_else(|| too_long(timeout));
        // A mailer often leaves the delivery to a child.
        let _ = tokio::time::timeout_at(deadline, session.emptied(&drop)).await;
        session
            .end(KILL_AFTER, tokio::time::sleep(KILL_AFTER), &drop)
            .await;
        exit
    };
    let exit = tokio::select! {
        biased;
        exit = supervise => exit,
        never = async { tokio::join!(feed.write(), capture.follow()); pending().await } => never,
    };
    capture.finish("").await;
    let ending = match exit? {
        Exit::Code(0) => return Ok(()),
        Exit::Code(code) => format!("it exited with status {code}"),
        Exit::Signal(signal) => format!("it was ended by signal {signal}"),
    };
    Err(match String::from_utf8_lossy(&output)
        .replace(char::is_control, " ")
        .trim()
    {
        "" => ending,
        said => format!("{ending}: {said}"),
    }
    .into())
}

fn prepare(
    action: &Command,
    withheld: &BTreeSet<String>,
    alert: &Alert,
    secrets: &mut Secrets,
) -> Result<process::Command, Undelivered> {
    let mut command = process_of(action, None, withheld);
    command.envs(secrets.file_variables());
    for (name, written) in secrets.in_force(&action.env) {
        command.env(name, secrets.expand(written)?);
    }
    command
        .env("TOCSIN_ALERT_ID", &alert.id)
        .env("TOCSIN_ALERT_KIND", alert.kind.as_str())
        .env("TOCSIN_ALERT_SUMMARY", &alert.summary)
        .env("TOCSIN_ALERT_DETAILS", details(alert).unwrap_or_default())
        .env("TOCSIN_ALERT_URL", alert.url.as_deref().unwrap_or_default())
        .env(
            "TOCSIN_JOB",
            alert.job.as_ref().map_or("", |job| job.as_str()),
        )
        .env(
            "TOCSIN_RUN_ID",
            alert
                .run
                .as_ref()
                .map(ToString::to_string)
                .unwrap_or_default(),
        );
    Ok(command)
}
