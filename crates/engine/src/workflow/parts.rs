//! Storing a large workflow in parts while it is under way, so that a pass writes only what it has changed.
//!
//! The run's own row then has an *outline*, without steps and tasks. Each write is a numbered *edition*, so
//! whoever still has an earlier one reads only the parts that were written since.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::flow::{Flow, Queue, Tries};
use crate::{Attempt, Run, RunNotes, StepRecord, Workflow};

/// A run with fewer steps and attempts than this is cheaper to write whole.
const FEWEST_PARTS: usize = 16;

/// What an outline says of its parts.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Stored {
    /// When the first edition was written, which tells it from that of an earlier go at the run.
    since: Timestamp,
    edition: i64,
    steps: usize,
    attempts: usize,
}

/// What has changed since the run was last stored, other than that attempts were added.
#[derive(Clone, Debug, Default)]
pub(super) struct Changed {
    pub(super) steps: BTreeSet<usize>,
    pub(super) attempts: BTreeSet<usize>,
    /// By step and item.
    pub(super) retries: BTreeMap<(usize, u32), Option<Tries>>,
}

/// A step, an attempt, or a task's wait for its retry.
#[derive(Debug, Serialize, Deserialize)]
pub struct Part(Content);

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Content {
    /// With its queue, if it is open, but without that queue's retries.
    Step(usize, StepRecord, Option<Queue>),
    /// With its task's history while it runs.
    Attempt(usize, Attempt, Option<Tries>),
    /// By step and item. It is empty once the wait is over.
    Retry(usize, u32, Option<Tries>),
}

impl Part {
    /// Unique in its run. A part replaces the one with the same key.
    pub fn key(&self) -> i64 {
        let (kind, index) = match self.0 {
            Content::Step(index, ..) => (0, index),
            Content::Attempt(index, ..) => (1, index),
            Content::Retry(step, item, _) => {
                (2, step * Workflow::MAX_ITEMS as usize + item as usize)
            }
        };
        (kind << 32) + index as i64
    }
}

/// What brings the stored parts of a run up to date.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct PartChanges {
    /// Whether all that was stored apart from the run must go first.
    pub clears: bool,
    /// The edition that these parts belong to.
    pub edition: i64,
    /// Those that are new or changed.
    pub parts: Vec<Part>,
}

impl Run {
    fn stored(&self) -> Option<Stored> {
        self.notes.flow.as_ref()?.stored
    }

    /// How many steps and attempts it has.
    pub fn size(&self) -> usize {
        self.steps.len() + self.attempts.len()
    }

    /// Whether it is stored as an outline and parts.
    pub fn is_in_parts(&self) -> bool {
        self.stored().is_some()
    }

    /// Whether this is only the outline, which must be [filled in](Self::fill_in).
    pub fn is_outline(&self) -> bool {
        self.is_in_parts() && self.steps.is_empty()
    }

    /// Whether it is stored whole, and has grown too large for that.
    pub fn needs_splitting(&self) -> bool {
        self.notes.flow.is_some() && !self.is_in_parts() && self.size() >= FEWEST_PARTS
    }

    /// What its own row holds, if it is stored in parts.
    pub fn outline(&self) -> Option<Self> {
        let flow = self.notes.flow.as_ref().filter(|it| it.stored.is_some())?;
        let flow = Flow {
            deadline: flow.deadline,
            allowance: flow.allowance,
            halt: flow.halt,
            cleans_up: flow.cleans_up,
            stored: flow.stored,
            ..Flow::default()
        };
        Some(Self {
            id: self.id.clone(),
            job: self.job.clone(),
            first_id: self.first_id.clone(),
            at_risk: self.at_risk.clone(),
            silent_worker: None,
            attempts: Vec::new(),
            waiting_for: Vec::new(),
            waited: self.waited.clone(),
            steps: Vec::new(),
            stored_chunks: Vec::new(),
            payload: self.payload.clone(),
            params: self.params.clone(),
            dates: self.dates.clone(),
            event: self.event.clone(),
            file: self.file.clone(),
            note: None,
            acknowledged: self.acknowledged.clone(),
            notes: RunNotes {
                flow: Some(Box::new(flow)),
                retry_cursor: self.notes.retry_cursor.clone(),
                expectation: self.notes.expectation,
                block: None,
                definition: self.notes.definition.clone(),
                version: self.notes.version.clone(),
                again_from: None,
                ..self.notes
            },
            ..*self
        })
    }

    /// Makes it a run that is stored in parts, all of which have changed.
    pub fn split(&mut self, now: Timestamp) {
        let Some(flow) = &mut self.notes.flow else {
            return;
        };
        let waiting = flow.open.values().flat_map(|queue| &queue.again);
        flow.scratch.changed = Changed {
            steps: (0..self.steps.len()).collect(),
            attempts: BTreeSet::new(),
            retries: (waiting.map(|it| ((it.step, it.item), Some(it.clone())))).collect(),
        };
        flow.stored = Some(Stored {
            since: now,
            edition: 0,
            steps: self.steps.len(),
            attempts: 0,
        });
    }

    /// Begins its next edition, and gives what must be stored for that.
    pub fn take_part_changes(&mut self) -> PartChanges {
        let is_in_parts = self.is_in_parts();
        let had_rows = std::mem::replace(&mut self.has_rows_apart, is_in_parts);
        let Some(Flow {
            stored: Some(stored),
            open,
            running,
            scratch,
            ..
        }) = self.notes.flow.as_deref_mut()
        else {
            return PartChanges {
                clears: had_rows,
                ..PartChanges::default()
            };
        };
        let mut changed = std::mem::take(&mut scratch.changed);
        changed
            .attempts
            .extend(stored.attempts..self.attempts.len());
        (stored.edition, stored.attempts) = (stored.edition + 1, self.attempts.len());

        let steps = changed.steps.into_iter().filter_map(|index| {
            let queue = open.get(&index).map(|queue| Queue {
                again: [].into(),
                ..*queue
            });
            Some(Content::Step(index, self.steps.get(index)?.clone(), queue))
        });
        let attempts = changed.attempts.into_iter().filter_map(|index| {
            let (attempt, tries) = (self.attempts.get(index)?, running.get(&number(index)));
            Some(Content::Attempt(index, attempt.clone(), tries.cloned()))
        });
        let retries = changed.retries.into_iter();
        let retries = retries.map(|((step, item), tries)| Content::Retry(step, item, tries));
        PartChanges {
            clears: had_rows && stored.edition == 1,
            edition: stored.edition,
            parts: steps.chain(attempts).chain(retries).map(Part).collect(),
        }
    }

    /// Gives an outline the steps and tasks of an `earlier` copy of the run, if that is of any use.
    ///
    /// Returns the edition after which parts must be read, unless there are none.
    pub fn take_over(&mut self, earlier: Option<Self>) -> Option<i64> {
        let own = self.stored()?;
        let fits = |it: &Stored| it.since == own.since && it.edition <= own.edition;
        let mut edition = 0;
        // After renames, its id may be the one that another run had.
        if let Some(earlier) = earlier.filter(|it| it.first_id == self.first_id)
            && let Some(stored) = earlier.stored().filter(fits)
            && let Some((flow, old)) = self.notes.flow.as_mut().zip(earlier.notes.flow)
        {
            (flow.open, flow.running, flow.scratch) = (old.open, old.running, old.scratch);
            (self.steps, self.attempts) = (earlier.steps, earlier.attempts);
            edition = stored.edition;
        }
        self.has_rows_apart = true;
        (edition < own.edition).then_some(edition)
    }

    /// Adds the parts that were written after the edition that it [has](Self::take_over). `None` if some are missing.
    pub fn fill_in(&mut self, mut parts: Vec<Part>) -> Option<()> {
        let flow = self.notes.flow.as_mut()?;
        let mut steps = Vec::new();
        let mut retries: BTreeMap<usize, BTreeMap<u32, Option<Tries>>> = BTreeMap::new();
        parts.sort_by_cached_key(Part::key);
        for Part(content) in parts {
            match content {
                Content::Step(index, record, queue) => {
                    put(&mut self.steps, index, record)?;
                    let again = flow.open.remove(&index).unwrap_or_default().again;
                    flow.open
                        .extend(queue.map(|it| (index, Queue { again, ..it })));
                    steps.push(index);
                }
                Content::Attempt(index, attempt, tries) => {
                    put(&mut self.attempts, index, attempt)?;
                    flow.running.remove(&number(index));
                    flow.running.extend(tries.map(|it| (number(index), it)));
                }
                Content::Retry(step, item, tries) => {
                    retries.entry(step).or_default().insert(item, tries);
                }
            }
        }
        for (step, changed) in retries {
            if let Some(queue) = flow.open.get_mut(&step) {
                queue.again.retain(|it| !changed.contains_key(&it.item));
                let mut waiting = Vec::from_iter(changed.into_values().flatten());
                waiting.sort_by_key(Tries::turn);
                waiting.into_iter().for_each(|it| queue.put_back(it));
            }
        }
        for index in steps {
            (flow.scratch.summary).follow(index, &self.steps[index], flow.open.get(&index));
        }
        let stored = flow.stored?;
        ((stored.steps, stored.attempts) == (self.steps.len(), self.attempts.len())).then_some(())
    }
}

/// The number of the attempt with this index.
fn number(index: usize) -> u32 {
    u32::try_from(index + 1).unwrap_or(u32::MAX)
}

/// Replaces or appends a member. `None` if that would leave a gap.
fn put<T>(list: &mut Vec<T>, index: usize, member: T) -> Option<()> {
    if index == list.len() {
        list.push(member);
    } else {
        *list.get_mut(index)? = member;
    }
    Some(())
}
