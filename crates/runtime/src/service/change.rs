//! Every change that a caller can ask for.

use std::convert::identity;
use std::sync::Arc;

use serde_json::Value;
use tocsin_api as api;
use tocsin_api::workers::WorkerId;
use tocsin_api::{Delivery, Page, Role};
use tocsin_engine::{JobName, Machine, Run, RunId};

use super::once::Once;
use super::sliced::detached;
use super::{
    Caller, ErrorKind, Restricted, Result, Service, alerts, backfill, define, events, failures,
    files, heartbeat, jobs, maintenance, queue, recover, runs, sessions, steps, tokens, trigger,
    workers,
};

/// One kind of [`Change`], which knows the type of its answer.
pub trait Request: Restricted + Into<Change<Self::Answer>> {
    /// What [`Service::apply`] gives for it.
    type Answer;
}

/// Makes each line a struct and a variant of [`Change`], so that its role and its answer are stated once.
macro_rules! changes {
    ($($(#[$doc:meta])* $role:ident: $name:ident($($field:ty),*) -> $answer:ty;)*) => {
        /// A change whose answer is a `T`. Each variant holds the function that turns its own
        /// answer into one, which lets a single `match` give answers of different types.
        pub enum Change<T> {
            $($(#[$doc])* $name($name, fn($answer) -> T),)*
        }

        $(
            $(#[$doc])*
            pub struct $name($(pub $field),*);

            impl Restricted for $name {
                const ROLE: Role = Role::$role;
            }

            impl Request for $name {
                type Answer = $answer;
            }

            impl From<$name> for Change<$answer> {
                fn from(change: $name) -> Self {
                    Self::$name(change, identity)
                }
            }
        )*
    };
}

changes! {
    /// Adds or changes a job.
    Admin: Define(JobName, define::Edit, api::Spec, define::Expect) -> define::Defined;
    /// Removes a job, and keeps its history.
    Admin: Remove(JobName, define::Expect) -> ();
    /// Pauses, resumes or resets a job.
    Operator: Control(JobName, Order) -> api::JobView;
    /// Pauses a job, perhaps for a time.
    Operator: Pause(JobName, api::NewPause) -> api::JobView;
    /// Starts a maintenance, unless the same is open already.
    Operator: StartMaintenance(api::NewMaintenance) -> Once<api::MaintenanceView>;
    /// Closes the open window of the maintenance that has this number or name.
    Operator: EndMaintenance(String) -> api::MaintenanceView;
    /// Removes an absent job.
    Operator: Forget(JobName) -> api::Forgotten;
    /// Runs a job, once for each idempotency key if one is given.
    Operator: Trigger(JobName, api::NewRun, Option<String>) -> Once<Run>;
    /// Queues many runs of a job, all or none, once for each idempotency key if one is given.
    Operator: TriggerMany(JobName, api::NewRuns, Option<String>) -> Once<api::Triggered>;
    /// Runs past occurrences.
    Operator: Backfill(JobName, api::Backfill) -> api::Backfilled;
    /// Queues the reruns that mend a period.
    Operator: Recover(api::Recover) -> api::Recovery;
    /// Cancels a job's queued runs.
    Operator: CancelQueued(JobName, api::CancelQueued) -> api::Cancelled;
    /// Reports on work that runs elsewhere.
    Heartbeat: Heartbeat(JobName, api::NewBeat) -> Run;
    /// Runs the jobs that wait for an event, once for each idempotency key if one is given.
    Events: Announce(api::NewEvent, Option<String>) -> Once<Value>;
    /// Approves a step that waits.
    Operator: Approve(RunId, api::NewApproval) -> Run;
    /// Cancels an unfinished run.
    Operator: Cancel(RunId) -> Run;
    /// Queues a failed or cancelled run again.
    Operator: Retry(RunId, api::RunRetry) -> Run;
    /// Runs files again.
    Operator: RetryFiles(JobName, api::FileRetry) -> Page<api::File>;
    /// Closes a job's open failures.
    Operator: AcknowledgeJob(JobName, api::JobAck) -> api::Acknowledged;
    /// Closes a run's open failure.
    Operator: AcknowledgeRun(RunId, api::RunAck) -> Run;
    /// Queues a test alert for the notifier of this name.
    Operator: TestNotifier(String) -> Option<Delivery>;
    /// Registers a worker, or lets it begin to drain.
    Worker: RegisterWorker(WorkerId, api::workers::Registration) -> api::workers::Registered;
    /// Lets the caller's token speak for a worker that has died.
    Worker: AdoptWorker(WorkerId, api::workers::Adoption) -> ();
    /// Renews a worker's attempts, and waits for more. If the future is dropped, it takes none.
    Worker: PollWork(WorkerId, api::workers::Poll) -> api::workers::Polled;
    /// Stores the logs, checkpoints and results of a worker's attempts.
    Worker: ReportWork(WorkerId, api::workers::Report) -> api::workers::Reported;
    /// Renews a worker's watches, and gives it those that nobody has.
    Worker: RenewWatches(WorkerId, api::workers::WatchRenewal) -> api::workers::Watches;
    /// Reads the records of the files that a worker watches.
    Worker: ReadWatchedFiles(WorkerId, api::workers::FilesQuery) -> api::workers::KnownFiles;
    /// Hands a job what its watcher has found.
    Worker: ReportFinding(WorkerId, api::workers::WatchFinding) -> api::workers::FindingTaken;
    /// Ends a worker, and the attempts that it has not reported.
    Worker: RemoveWorker(WorkerId, api::workers::Leave) -> ();
    /// Makes a token.
    Admin: CreateToken(api::NewToken) -> api::Issued;
    /// Revokes the token of this name.
    Admin: RevokeToken(String) -> ();
    /// Begins a session for the caller's token, and gives its secret.
    Viewer: SignIn() -> String;
    /// Ends the session that has this secret.
    Viewer: SignOut(String) -> ();
}

/// What [`Control`] does to a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// Skips its occurrences from now on.
    Pause,
    /// Ends a pause.
    Resume,
    /// Moves its cursor to now.
    Reset,
}

impl Service {
    /// Makes a change if the caller may and it is valid, and answers once it is on disk.
    pub async fn apply<R: Request>(
        self: &Arc<Self>,
        caller: &Caller,
        change: R,
    ) -> Result<R::Answer> {
        let change = change.into();
        match (&change, caller.require(R::ROLE)) {
            (Change::SignIn(..), Err(_)) => Err(ErrorKind::Forbidden.because(format!(
                "a token with the role {} cannot sign in; use a viewer's, an operator's or an administrator's",
                caller.role().as_str()
            ))),
            (Change::Heartbeat(Heartbeat(job, _), _), Ok(())) => caller.require_job(job),
            (_, allowed) => allowed,
        }?;
        self.carry_out(caller, change).await
    }

    /// Each of these validates what it is given before it asks for a pass.
    #[rustfmt::skip]
    async fn carry_out<T>(self: &Arc<Self>, caller: &Caller, change: Change<T>) -> Result<T> {
        match change {
            Change::Define(Define(job, edit, spec, expect), to) => define::define(self, caller, job, edit, spec, expect).await.map(to),
            Change::Remove(Remove(job, expect), to) => define::remove(self, job, expect).await.map(to),
            Change::Control(Control(job, order), to) => jobs::control(self, caller, job, order.method()).await.map(to),
            Change::Pause(Pause(job, pause), to) => maintenance::pause(self, caller, job, pause).await.map(to),
            Change::StartMaintenance(StartMaintenance(new), to) => maintenance::start(self, caller, new).await.map(to),
            Change::EndMaintenance(EndMaintenance(id), to) => maintenance::end(self, id).await.map(to),
            Change::Forget(Forget(job), to) => jobs::forget(self, job).await.map(to),
            Change::Trigger(Trigger(job, run, key), to) => trigger::trigger(self, job, run, key).await.map(to),
            Change::TriggerMany(TriggerMany(job, runs, key), to) => trigger::batch::trigger(self, job, runs, key).await.map(to),
            Change::Backfill(Backfill(job, range), to) => backfill::backfill(self, job, range).await.map(to),
            Change::Recover(Recover(period), to) => detached(recover::recover(self.clone(), period)).await.map(to),
            Change::CancelQueued(CancelQueued(job, which), to) => detached(queue::cancel(self.clone(), job, which)).await.map(to),
            Change::Heartbeat(Heartbeat(job, beat), to) => heartbeat::report(self, job, beat).await.map(to),
            Change::Announce(Announce(event, key), to) => events::announce(self, event, key).await.map(to),
            Change::Approve(Approve(run, approval), to) => steps::approve(self, run, caller, approval).await.map(to),
            Change::Cancel(Cancel(run), to) => runs::cancel(self, run).await.map(to),
            Change::Retry(Retry(run, how), to) => runs::retry(self, run, how).await.map(to),
            Change::RetryFiles(RetryFiles(job, which), to) => detached(files::retry(self.clone(), job, which)).await.map(to),
            Change::AcknowledgeJob(AcknowledgeJob(job, word), to) => detached(failures::acknowledge_job(self.clone(), job, caller.clone(), word)).await.map(to),
            Change::AcknowledgeRun(AcknowledgeRun(run, word), to) => failures::acknowledge_run(self, run, caller, word).await.map(to),
            Change::TestNotifier(TestNotifier(name), to) => alerts::test(self, name).await.map(to),
            Change::RegisterWorker(RegisterWorker(id, registration), to) => workers::register(self, caller, id, registration).await.map(to),
            Change::AdoptWorker(AdoptWorker(id, adoption), to) => workers::adopt(self, caller, id, adoption).await.map(to),
            Change::PollWork(PollWork(id, poll), to) => workers::poll(self, caller, id, poll).await.map(to),
            Change::ReportWork(ReportWork(id, report), to) => workers::report(self, caller, id, report).await.map(to),
            Change::RenewWatches(RenewWatches(id, asked), to) => workers::watches::renew(self, caller, id, asked).await.map(to),
            Change::ReadWatchedFiles(ReadWatchedFiles(id, query), to) => workers::watches::files(self, caller, id, query).await.map(to),
            Change::ReportFinding(ReportFinding(id, told), to) => workers::watches::found(self, caller, id, told).await.map(to),
            Change::RemoveWorker(RemoveWorker(id, leave), to) => workers::leave(self, caller, id, leave).await.map(to),
            Change::CreateToken(CreateToken(token), to) => tokens::create(self, token).await.map(to),
            Change::RevokeToken(RevokeToken(name), to) => tokens::revoke(self, name).await.map(to),
            Change::SignIn(SignIn(), to) => sessions::begin(self, caller).await.map(to),
            Change::SignOut(SignOut(secret), to) => sessions::end(self, &secret).await.map(to),
        }
    }
}

impl Order {
    fn method(self) -> fn(&mut Machine) {
        match self {
            Self::Pause => |machine| machine.pause_until(None, None),
            Self::Resume => Machine::resume,
            Self::Reset => Machine::reset,
        }
    }
}
