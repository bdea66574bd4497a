//! Telling of the jobs that no server or worker can take.

use std::collections::BTreeSet;
use std::time::Duration;

use tocsin_api::words::NO_TAKER;
use tocsin_engine::{Action, Alert, AlertKind, Job, JobName};
use tocsin_store::{Error as StoreError, LabelGroup, Lack, Needs, Reader, Takers};
use tracing::{info, warn};

use super::Missing;
use crate::{Error, Handle, Pass};

/// Jobs in one transaction.
const BATCH: usize = 128;

#[derive(Default)]
pub(super) struct Review {
    /// By labels, since the runners of a group change with workers that have nothing to do with it.
    missing: Missing<(BTreeSet<String>, Lack)>,
}

impl Review {
    /// Returns whether all has been told that there is to tell, as long as `takers` stay.
    pub(super) async fn look(
        &mut self,
        handle: &Handle,
        takers: &Takers,
        grace: Duration,
    ) -> Result<bool, Error> {
        let all = takers.clone();
        let groups = handle.with_store(move |store| store.read(|db| db.label_groups(&all)));
        let groups = groups.await?;
        let (before, mut is_settled) = (std::mem::take(&mut self.missing), true);
        for group in groups {
            let is_due = match &group.lack {
                None if group.is_told => true,
                None => continue,
                // Its time must not count for a job beside it, whose worker is only restarting.
                Some(_) if group.is_told && group.names.is_some() => continue,
                Some(lack) => {
                    let key = (group.needs.labels.clone(), lack.clone());
                    let waited = self.missing.note(key, &before);
                    if group.is_told {
                        continue;
                    }
                    waited >= grace
                }
            };
            is_settled &= is_due && tell(handle, group, takers).await?;
        }
        Ok(is_settled)
    }
}

/// Returns false if `takers` have changed meanwhile, which leaves the rest to the next look.
async fn tell(handle: &Handle, mut group: LabelGroup, takers: &Takers) -> Result<bool, Error> {
    let names = group.names.take();
    let mut batches = names.as_ref().map(|names| names.chunks(BATCH));
    loop {
        if let Some(batches) = &mut batches {
            let Some(batch) = batches.next() else {
                return Ok(true);
            };
            group.names = Some(batch.to_vec());
        }
        let (part, takers) = (group.clone(), takers.clone());
        match handle
            .act(move |pass| Ok(pass.tell_of(&part, &takers)?))
            .await?
        {
            None => return Ok(false),
            Some(told) if told < BATCH && batches.is_none() => return Ok(true),
            Some(_) => {}
        }
    }
}

/// What a job lacks, in words: "no active server or worker has the label `gpu`".
pub fn what_is_missing(lack: &Lack) -> String {
    let reason = match lack {
        Lack::Needs(needs) => return format!("{NO_TAKER} has {}", in_words(needs)),
        Lack::DefaultWorker => {
            return format!(
                "{NO_TAKER} takes jobs without labels; start a worker whose token was made with `--default`"
            );
        }
        Lack::Secret => {
            "a secret is written in it, and is never sent to a worker; refer to it as `${NAME}`"
        }
        Lack::Permission => "the `--allow` of each worker that fits leaves it out",
        Lack::Features => "the workers that fit need a newer release to read it",
    };
    format!("{NO_TAKER} can take it: {reason}")
}

/// Does [`what_is_missing`], and adds what only the job's definition tells.
pub(crate) fn what_job_lacks(lack: &Lack, job: &Job) -> String {
    let missing = what_is_missing(lack);
    let has_steps = job.workflow().is_some_and(|it| it.steps().len() > 1);
    match lack {
        Lack::Secret if let Some(place) = job.place_of_secret() => {
            format!("{missing} (see {place})")
        }
        Lack::Needs(needs) if has_steps && may_be_of_several_steps(needs) => format!(
            "{missing}; one process must be able to run all of a workflow's steps, \
             so put steps for different workers in two jobs, joined by `after`"
        ),
        _ => missing,
    }
}

/// Does [`what_job_lacks`] by name. The job is read only if that can add something.
pub(crate) fn what_named_job_lacks(
    db: &mut Reader<'_>,
    lack: &Lack,
    name: &JobName,
) -> Result<String, StoreError> {
    let stored = match lack {
        Lack::Secret => db.listed_job(name)?,
        Lack::Needs(needs) if may_be_of_several_steps(needs) => db.listed_job(name)?,
        _ => None,
    };
    Ok(match stored {
        Some(stored) => what_job_lacks(lack, &stored.definition.job),
        None => what_is_missing(lack),
    })
}

/// Labels are the whole job's, but a handler or a runner is a step's.
fn may_be_of_several_steps(Needs { labels, runners }: &Needs) -> bool {
    let has_handler = (labels.iter()).any(|it| it.starts_with(Action::HANDLER_LABEL));
    has_handler && labels.len() + runners.names().len() > 1
}

fn in_words(Needs { labels, runners }: &Needs) -> String {
    let handlers = labels
        .iter()
        .filter_map(|it| it.strip_prefix(Action::HANDLER_LABEL));
    let others = labels
        .iter()
        .filter(|it| !it.starts_with(Action::HANDLER_LABEL));
    let kinds: [(_, Vec<&str>); 3] = [
        ("handler", handlers.collect()),
        ("label", others.map(String::as_str).collect()),
        ("runner", runners.names()),
    ];
    let lacks = kinds.iter().filter_map(|(noun, names)| match &names[..] {
        [] => None,
        [name] => Some(format!("the {noun} `{name}`")),
        _ => Some(format!("all the {noun}s `{}`", names.join("`, `"))),
    });
    Vec::from_iter(lacks).join(" and ")
}

impl Pass<'_, '_> {
    /// Tells of some of a group's jobs, and returns how many. `None` if `takers` have changed.
    fn tell_of(
        &mut self,
        group: &LabelGroup,
        takers: &Takers,
    ) -> Result<Option<usize>, StoreError> {
        let now = self.now();
        if self.db.takers(now)? != *takers {
            return Ok(None);
        }
        let jobs = self.db.jobs_in(group, takers, BATCH)?;
        for job in &jobs {
            let mut alert = if let Some(lack) = &group.lack {
                let missing = what_named_job_lacks(self.db, lack, job)?;
                let summary = format!("{job} cannot run: {missing}");
                warn!("{summary}");
                Alert::new(AlertKind::Stranded, now, &summary)
            } else {
                let summary = format!("{job} no longer waits for a server");
                info!("{summary}");
                Alert::new(AlertKind::Placeable, now, &summary)
            };
            alert.job = Some(job.clone());
            self.raise_alert(alert)?;
            self.db.set_stranded(job, group.lack.is_some())?;
        }
        Ok(Some(jobs.len()))
    }
}
