//! The jobs in a program's code, and which of its releases is in force.
//!
//! Each process carries a digest of its definitions in a label. Definitions that the database has
//! never seen are loaded at once. Those that it has seen replaced are loaded again only when no
//! active process has the ones in force. So an old process that restarts during a rolling deploy
//! undoes nothing, and a rollback takes effect when the last newer process has gone.
//!
//! A process that defines nothing may be a release, or may only trigger the jobs of the others. So
//! it waits out their restarts before it loads, and never keeps them from loading.

use std::sync::Arc;
use std::time::Duration;

use sha2::{Digest, Sha256};
use tocsin_config::JobsFile;
use tocsin_engine::Action;
use tocsin_store::{Error as StoreError, Node, Owner, Reader};
use tokio::time::Instant;

use super::Turns;
use super::staging::{FileFate, Offer};
use crate::{Error, Handle, Pass};

/// Followed by the program's name, `@` and the digest.
pub(crate) const LABEL: &str = "program:";

const REVIEW: Duration = Duration::from_secs(1);

/// In place of the digest of a process that defines nothing.
const EMPTY: &str = "empty";

/// How long the processes that define something must be gone before that is removed.
const LONGEST_RESTART: Duration = Duration::from_mins(10);

/// What one release of a program defines in its code.
#[derive(Clone)]
pub struct Program {
    pub(crate) name: String,
    digest: String,
    jobs: Arc<JobsFile>,
    has_file: bool,
    /// Whether this process serves the API.
    pub has_api: bool,
}

/// The label of every release of a program. No label that a user gives has an `@`.
fn membership(program: &str) -> String {
    format!("program@{program}")
}

/// Keeps the jobs that call handlers to `program`, since another's may have the same names.
pub(super) fn reserve_handlers(program: &str, file: &mut JobsFile) {
    let label = membership(program);
    for definition in file.jobs.values_mut() {
        if (definition.job.labels().iter()).any(|it| it.starts_with(Action::HANDLER_LABEL)) {
            Arc::make_mut(&mut definition.job)
                .nodes
                .insert(label.clone());
            definition.inherited += &format!(" {label}");
        }
    }
}

/// The name and the digest of the program that a node runs in, unless it is `tocsin serve`.
pub(crate) fn program_of(node: &Node) -> Option<(&str, &str)> {
    (node.labels.iter()).find_map(|label| label.strip_prefix(LABEL)?.rsplit_once('@'))
}

impl Program {
    /// `has_file` tells whether it also reads a jobs file.
    pub fn new(name: String, jobs: JobsFile, has_file: bool) -> Self {
        // Neither the host's zone nor the working folder is part of a release.
        let specs = jobs.jobs.iter().map(|(name, it)| {
            let zone = it.inherited.split(' ').next();
            (name, &it.spec, zone)
        });
        let notifiers = jobs.notifiers.iter();
        let mut all = serde_json::json!([
            Vec::from_iter(specs),
            Vec::from_iter(notifiers),
            jobs.notify,
            jobs.pools,
            jobs.calendars,
            has_file
        ]);
        if !jobs.maintenance.is_empty() {
            all = serde_json::json!([all, jobs.maintenance]);
        }
        let count = jobs.jobs.len()
            + jobs.pools.len()
            + jobs.calendars.len()
            + jobs.notifiers.len()
            + jobs.maintenance.len();
        let digest = match count == 0 && !has_file {
            true => EMPTY.into(),
            false => hex::encode(&Sha256::digest(all.to_string())[..6]),
        };
        Self {
            name,
            digest,
            jobs: Arc::new(jobs),
            has_file,
            has_api: false,
        }
    }

    /// The name under which the database knows its jobs.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The labels that its processes must have.
    pub fn labels(&self) -> [String; 2] {
        [
            format!("{LABEL}{}@{}", self.name, self.digest),
            membership(&self.name),
        ]
    }

    /// Whether this process is the one to say what the program defines.
    fn may_load(&self, db: &mut Reader<'_>) -> Result<bool, StoreError> {
        if !db.is_shared() {
            return Ok(true);
        }
        let defines = |&(name, digest): &(&str, &str)| name == self.name && digest != EMPTY;
        if self.digest == EMPTY {
            return Ok(!db
                .nodes()?
                .iter()
                .filter_map(program_of)
                .any(|it| defines(&it)));
        }
        let key = self.owner().to_string();
        if db.versions_since(&key, &self.digest)?.unwrap_or(0) == 0 {
            return Ok(true);
        }
        for node in db.nodes()?.iter().filter(|node| !node.draining) {
            if let Some((_, digest)) = program_of(node).filter(defines)
                && db.versions_since(&key, digest)? == Some(0)
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub(crate) fn offer_at_start(&self, turns: &mut Turns<'_, '_, '_>) -> Result<(), Error> {
        if !turns.read(|db| Ok(db.is_shared()))? {
            // A load that was cut short still gives jobs to the name that it was made under.
            turns.finish_load()?;
            // One process has the database to itself, so another name is an earlier one of its own.
            let name = self.name.clone();
            turns.pass(move |pass| Ok(pass.db.take_over_programs(&name)?))?;
        } else if self.digest == EMPTY {
            return Ok(());
        }
        self.offer(turns)
    }

    fn offer(&self, turns: &mut Turns<'_, '_, '_>) -> Result<(), Error> {
        if let FileFate::Loaded(changes) = turns.load(self, JobsFile::clone(&self.jobs))? {
            changes.log();
        }
        Ok(())
    }

    /// Loads the definitions again whenever those in force have no process left. Never returns.
    pub async fn keep_loaded(self, handle: Handle) {
        let program = Arc::new(self);
        let (mut last_refusal, mut due_since) = (None, None);
        loop {
            tokio::time::sleep(REVIEW).await;
            let own = program.clone();
            let is_due = handle.with_store(move |store| {
                store.read(|db| {
                    let age = db.versions_since(&own.owner().to_string(), &own.digest)?;
                    Ok(age != Some(0) && own.may_load(db)?)
                })
            });
            // A database that fails is reported by the passes.
            if !is_due.await.unwrap_or(false) || handle.health() != crate::Health::Working {
                due_since = None;
                continue;
            }
            let waited = due_since.get_or_insert_with(Instant::now).elapsed();
            if program.digest != EMPTY || waited >= LONGEST_RESTART {
                let (own, handle) = (program.clone(), handle.clone());
                let tokio = tokio::runtime::Handle::current();
                let offer = move || own.offer(&mut Turns::Running(&handle, &tokio));
                let refusal = tokio::task::spawn_blocking(offer).await.ok();
                let refusal = refusal.and_then(Result::err).map(|error| error.to_string());
                if let Some(error) = refusal.as_ref().filter(|_| refusal != last_refusal) {
                    tracing::error!("the program's jobs cannot be loaded: {error}");
                }
                last_refusal = refusal;
            }
        }
    }
}

impl Offer for Program {
    fn owner(&self) -> Owner {
        Owner::Code(self.name.clone())
    }

    fn absorbs(&self) -> Option<Owner> {
        (!self.has_file).then(|| Owner::File(self.name.clone()))
    }

    fn superseded(&self, db: &mut Reader<'_>) -> Result<Option<String>, StoreError> {
        Ok((!self.may_load(db)?).then(|| self.owner().to_string()))
    }

    fn record(&self, pass: &mut Pass<'_, '_>, is_loaded: bool) -> Result<(), Error> {
        if is_loaded {
            (pass.db).set_version(&self.owner().to_string(), &self.digest)?;
        }
        Ok(())
    }
}
