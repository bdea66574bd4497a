//! The JavaScript action: each attempt gets an engine of its own, on a thread of its own.

mod console;
mod engine;
mod fetch;
mod files;
mod globals;
mod host;
mod inputs;
mod integers;
mod limits;
mod modules;
mod response;
mod result;
mod stuck;
mod syntax;
mod timers;
mod values;
mod web;

use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

use tocsin_engine::{Action, Assignment, Ending, JavaScript, Outcome};
use tokio::time::{Instant, sleep};

use self::host::{Link, Wake};
use self::limits::Limits;
pub use self::syntax::syntax_error;
use crate::http::Client;
use crate::log::{Log, MAX_ERROR_BYTES};
use crate::secrets::{Mask, Secrets};
use crate::stop::reading_files;
use crate::{Context, Runner, task};

const DEFAULT_TIMEOUT: Duration = Duration::from_mins(5);
/// Pieces of output that may wait for the log before the script has to.
const OUTPUT_QUEUE: usize = 16;

/// The runner for scripts, with the client for their requests.
pub(crate) struct Scripts(pub(crate) Client);

impl Runner for Scripts {
    type Action = JavaScript;

    fn select<'a>(&self, action: &'a Action) -> Option<&'a JavaScript> {
        match action {
            Action::JavaScript(script) => Some(script),
            _ => None,
        }
    }

    async fn run(&self, action: &JavaScript, context: Context<'_>) -> Ending {
        run(&self.0, action, context).await
    }
}

async fn run(client: &Client, action: &JavaScript, context: Context<'_>) -> Ending {
    let Context {
        assignment,
        sink,
        mut stop,
        kill_after,
        ..
    } = context;
    let began = Instant::now();
    let timeout = Some(assignment.timeout.unwrap_or(DEFAULT_TIMEOUT));
    let prepared = tokio::select! {
        biased;
        ending = stop.interrupted(began, timeout) => return reading_files(ending, assignment),
        prepared = Secrets::of(assignment) => prepared,
    };
    let started = prepared.and_then(|mut secrets| {
        let env = globals::variables(action, assignment, &mut secrets)?;
        Ok((
            Script::start(client, action, assignment, env)?,
            secrets.web_mask(),
        ))
    });
    let (mut script, mask) = match started {
        Ok(started) => started,
        Err(cause) => return Ending::because(Outcome::Failed, cause),
    };
    let mut log = Log::new(sink, mask.clone());
    let ending = tokio::select! {
        biased;
        ending = stop.interrupted(began, timeout) => ending,
        result = script.follow(&mut log) => {
            log.finish();
            return match result {
                Ok(json) => succeeded(json, &mask),
                Err(cause) => log.fail(&cause),
            };
        }
    };
    script.stop();
    // A thread that is stuck in the system cannot be ended. Once back, it can do nothing more.
    tokio::select! {
        _ = script.follow(&mut log) => return ending,
        () = sleep(kill_after) => {}
        () = stop.forced() => {}
    }
    if let Some(thread) = script.thread.take() {
        stuck::add(&assignment.id.run.job, thread);
    }
    ending
}

fn succeeded(json: Option<Json>, mask: &Mask) -> Ending {
    let ending = Ending::new(Outcome::Succeeded);
    let Some(json) = json else { return ending };
    let json = json.map_err(|cause| {
        let cause = mask.text(&cause);
        cause[..cause.floor_char_boundary(MAX_ERROR_BYTES)]
            .to_owned()
            .into()
    });
    let output = json.and_then(|json| {
        task::check_size("its result", json.len())?;
        task::parse(&json).map_err(|error| format!("its result cannot be stored: {error}").into())
    });
    task::with_output(ending, output, mask)
}

/// A script's result as JSON, or why JSON cannot hold it.
type Json = Result<String, String>;

/// How a script ended: with its result if it is a workflow's step, or with its error.
type Verdict = Result<Option<Json>, String>;

/// What a script's thread sends.
enum Report {
    Output(Vec<u8>),
    Ended(Verdict),
}

/// A script that is running. Dropping it stops it.
struct Script {
    limits: Arc<Limits>,
    wake: mpsc::Sender<Wake>,
    reports: tokio::sync::mpsc::Receiver<Report>,
    thread: Option<JoinHandle<()>>,
}

impl Script {
    fn start(
        client: &Client,
        action: &JavaScript,
        assignment: &Assignment,
        env: globals::Variables,
    ) -> Result<Self, String> {
        stuck::check(&assignment.id.run.job)?;
        let limits = Arc::new(Limits::new(action.memory));
        let (wake, wakes) = mpsc::channel();
        let (report, reports) = tokio::sync::mpsc::channel(OUTPUT_QUEUE);
        let link = Link {
            limits: limits.clone(),
            client: client.clone(),
            tokio: tokio::runtime::Handle::current(),
            report: report.clone(),
            wake: wake.clone(),
            wakes,
        };
        let (action, assignment) = (action.clone(), assignment.clone());
        let thread = std::thread::Builder::new()
            .name("script".into())
            .stack_size(limits::THREAD_STACK)
            .spawn(move || {
                let result = engine::run(&action, &assignment, env, link);
                let _ = report.blocking_send(Report::Ended(result));
            })
            .map_err(|error| format!("cannot start a thread for the script: {error}"))?;
        Ok(Self {
            limits,
            wake,
            reports,
            thread: Some(thread),
        })
    }

    /// Logs its output until it ends.
    async fn follow(&mut self, log: &mut Log<'_>) -> Verdict {
        loop {
            match self.reports.recv().await {
                Some(Report::Output(piece)) => log.write(&piece),
                Some(Report::Ended(result)) => return result,
                None => return Err("the script's engine ended abruptly".into()),
            }
        }
    }

    fn stop(&self) {
        self.limits.stop();
        let _ = self.wake.send(Wake::Stop);
    }
}

impl Drop for Script {
    fn drop(&mut self) {
        self.stop();
    }
}
