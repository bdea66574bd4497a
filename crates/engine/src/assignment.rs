//! One attempt, as a worker is given it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::secrecy::Written;
use crate::{
    Action, AttemptId, EnvFiles, Event, FileVersion, Job, LostAfter, OsText, RunId, Task, Work,
};

/// An attempt to carry out, once its start is safely stored. It has one action: a job's, or a step's.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Assignment {
    /// Names it in the report of its end.
    pub id: AttemptId,
    /// Its run's id before any rename, which tells other systems that a retry is the same work.
    pub first_id: RunId,
    #[serde(flatten)]
    pub(crate) excerpt: Excerpt,
    /// How long it may take.
    pub timeout: Option<Duration>,
    /// How long it may go on without contact with the database.
    pub expiry: LostAfter,
    /// How much of its log is kept.
    pub log_bytes: u64,
    /// The variables that notifiers refer to. The engine knows none, so whoever stores them fills this in.
    pub withheld: Arc<BTreeSet<String>>,
    /// The variables that any job refers to, which are filled in likewise.
    pub referred: Arc<BTreeSet<String>>,
    /// The notifiers' `env_file`s, whose secrets it masks too. They are filled in likewise.
    pub notifier_files: Arc<BTreeSet<EnvFiles>>,
    /// The run's nominal time.
    pub scheduled_at: Timestamp,
    /// The run's date, and the occurrence before it.
    pub dates: crate::Dates,
    /// What brought the run about.
    pub trigger: crate::Trigger,
    /// The value of each of the job's parameters.
    pub params: Option<Arc<crate::Params>>,
    /// Why the attempt must fail, if an edit has left its run without a usable value for a parameter.
    pub param_fault: Option<String>,
    /// When this attempt fell due.
    pub due_at: Timestamp,
    /// Many jobs fell due with it, so a worker lets other starts pass it. Whoever gives it a slot fills this in.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_in_crowd: bool,
    /// The installation's seed, which tells this run from one of the same id elsewhere.
    pub seed: u64,
    /// Data that came with the trigger.
    pub payload: Option<Arc<serde_json::Value>>,
    /// The event that brought the run about.
    pub event: Option<Arc<Event>>,
    /// The file that arrived, or one that polling found.
    pub file: Option<OsText>,
    /// The version of `file` without which the attempt must not begin.
    pub version: Option<Box<FileVersion>>,
    /// Set in a workflow.
    pub task: Option<Arc<Task>>,
}

/// What an assignment needs of its job. It is copied out of the definition only to be serialised.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "Arc<Copied>", into = "Arc<Copied>")]
pub(crate) enum Excerpt {
    /// The definition, and in a workflow the index of the step.
    Shared(Arc<Job>, Option<usize>),
    Copied(Arc<Copied>),
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Copied {
    pub(crate) action: Action,
    pub(crate) env_file: EnvFiles,
    pub(crate) secrets: Arc<Written>,
}

impl Excerpt {
    fn action(&self) -> &Action {
        match self {
            Self::Shared(job, step) => {
                match step.and_then(|index| Some(&job.workflow()?.steps().get(index)?.work)) {
                    Some(Work::Action(action)) => action,
                    _ => &job.action,
                }
            }
            Self::Copied(copied) => &copied.action,
        }
    }
}

impl From<Arc<Copied>> for Excerpt {
    fn from(copied: Arc<Copied>) -> Self {
        Self::Copied(copied)
    }
}

impl From<Excerpt> for Arc<Copied> {
    fn from(excerpt: Excerpt) -> Self {
        match &excerpt {
            Excerpt::Shared(job, _) => Self::new(Copied {
                action: excerpt.action().clone(),
                env_file: job.env_file.clone(),
                secrets: Written::of_job(job).into(),
            }),
            Excerpt::Copied(copied) => copied.clone(),
        }
    }
}

impl Assignment {
    /// What it does.
    pub fn action(&self) -> &Action {
        self.excerpt.action()
    }

    /// Whether it does nothing, and so has no use for inputs and can be repeated without harm.
    pub fn is_noop(&self) -> bool {
        matches!(self.action(), Action::Noop) && self.condition().is_none()
    }

    /// The `when` that it evaluates in place of its action, if it does.
    pub fn condition(&self) -> Option<&str> {
        self.task.as_ref()?.condition.as_deref()
    }

    /// The files of variables for its action.
    pub fn env_file(&self) -> &EnvFiles {
        match &self.excerpt {
            Excerpt::Shared(job, _) => &job.env_file,
            Excerpt::Copied(copied) => &copied.env_file,
        }
    }

    /// The secrets of its whole job, since a step can print another's. This reads every step.
    pub fn secrets(&self) -> Arc<Written> {
        Arc::<Copied>::from(self.excerpt.clone()).secrets.clone()
    }

    /// The definition that its run started with. It is not serialised.
    pub fn job(&self) -> Option<&Arc<Job>> {
        match &self.excerpt {
            Excerpt::Shared(job, _) => Some(job),
            Excerpt::Copied(_) => None,
        }
    }

    /// Which try this is, from 1: of the task in a workflow, and otherwise of the run.
    pub fn attempt(&self) -> u32 {
        (self.task.as_ref()).map_or(self.id.number, |task| task.attempt)
    }
}
