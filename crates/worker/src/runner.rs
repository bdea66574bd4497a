//! Carrying out one kind of action.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use sha2::{Digest, Sha256};
use tocsin_engine::{Action, Assignment, Ending, Outcome};

use crate::log::OwnedSink;
use crate::logs::OpenLog;
use crate::secrets::{NotifierVariables, Secrets};
use crate::session::Tell;
use crate::{Log, Reporter, Source, StopSignal, lacks_feature};

/// Takes an attempt's output, in order and with its secrets masked. It must not block.
pub(crate) type Sink<'a> = &'a mut (dyn FnMut(&[u8]) + Send);

/// Carries out one kind of action.
pub trait Runner: Send + Sync + 'static {
    /// What it needs of an action.
    type Action: Sync + ?Sized;

    /// That part of `action`, if this is the runner for it.
    fn select<'a>(&'a self, action: &'a Action) -> Option<&'a Self::Action>;

    /// Carries out one attempt. It must heed [`Context::stop`], and the assignment's timeout.
    fn run(
        &self,
        action: &Self::Action,
        context: Context<'_>,
    ) -> impl Future<Output = Ending> + Send;
}

/// What a runner has for one attempt.
pub struct Context<'a> {
    /// The attempt, with its inputs if it is a task.
    pub assignment: &'a Arc<Assignment>,
    /// Where it came from.
    pub source: &'a Arc<dyn Source>,
    /// Tells when it is cancelled, has run out of time or has lost its permit.
    pub stop: StopSignal,
    /// How long it has to clean up after that.
    pub kill_after: Duration,
    /// Takes its progress.
    pub progress: &'a Reporter,
    /// Unset if output passes through.
    pub(crate) sink: Option<Sink<'a>>,
    /// What `sink` writes to.
    pub(crate) stored: Option<&'a OpenLog>,
    pub(crate) tell: Tell<'a>,
}

impl Context<'_> {
    /// Opens the attempt's log, which must be dropped before the attempt ends.
    ///
    /// It fails if the secrets to mask cannot be read.
    pub async fn log(&mut self) -> Result<Log<'static>, String> {
        let secrets = if self.stored.is_some_and(OpenLog::is_stored_at_once) {
            let of_notifiers = NotifierVariables::read_here(&self.assignment.notifier_files);
            Secrets::read(self.assignment, of_notifiers)
        } else {
            Secrets::of(self.assignment).await
        };
        let mask = secrets?.mask();
        let sink = |log: OpenLog| Box::new(move |bytes: &[u8]| log.write(bytes)) as OwnedSink<'_>;
        Ok(Log::owning(self.stored.cloned().map(sink), mask))
    }
}

/// The same for all attempts of a run, or of a workflow's task. It is a hash, so that it gives nothing away.
pub fn idempotency_key(assignment: &Assignment) -> String {
    let mut identity = format!(
        "{} {} {}",
        assignment.seed, assignment.first_id, assignment.scheduled_at
    );
    if let Some(task) = &assignment.task {
        let item = task.item.as_ref().map_or(0, |(_, index)| *index);
        identity += &format!(" {} {item}", task.step);
        // Work that is done again on purpose must not be taken for a repeat.
        if task.reruns > 0 {
            identity += &format!(" {}", task.reruns);
        }
    }
    hex::encode(&Sha256::digest(identity)[..16])
}

/// Lets runners of different types be held together.
pub(crate) trait AnyRunner: Send + Sync {
    /// Gives `context` back if the attempt is not for this runner.
    fn start<'a>(&'a self, context: Context<'a>) -> Result<BoxFuture<'a, Ending>, Context<'a>>;
}

impl<R: Runner> AnyRunner for R {
    fn start<'a>(&'a self, context: Context<'a>) -> Result<BoxFuture<'a, Ending>, Context<'a>> {
        match self.select(context.assignment.action()) {
            Some(action) => Ok(Box::pin(self.run(action, context))),
            None => Err(context),
        }
    }
}

/// The ending of an action that no runner has taken.
pub(crate) fn without_runner(action: &Action) -> Ending {
    let cause = match action {
        Action::Noop => return Ending::new(Outcome::Succeeded),
        Action::Command(_) if !cfg!(feature = "commands") => lacks_feature("commands"),
        Action::Http(_) => lacks_feature("http"),
        Action::JavaScript(_) => lacks_feature("javascript"),
        Action::Handler(name) => format!("no handler `{name}` in this process"),
        _ => "this program has no runner for the job's kind of action".into(),
    };
    Ending::because(Outcome::Failed, cause)
}
