//! Telling which of the jobs that leave a file have only changed their names.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Value, json};
use tocsin_config::JobsFile;
use tocsin_engine::{JobName, earlier};
use tocsin_store::{Definition, Error as StoreError, StoredJob};

use super::Turns;
use super::plan::JOBS_A_READ;
use crate::{Error, Pass};

/// A deploy may empty a file before it fills it, so a job that left this recently is still leaving.
const ONE_DEPLOY: Duration = Duration::from_mins(10);

/// For a crontab's job, what stays when its schedule is edited. Its name does not, since that ends in
/// four digits made from the whole line, and a crontab cannot say `renamed_from`.
fn crontab_line(name: &JobName, spec: &str) -> Option<String> {
    digits(name)?;
    let spec: Value = tocsin_engine::read_json(spec).ok()?;
    // Supercronic's lines have other dialects.
    let is_extended = spec["dialect"].is_string() && spec["background"] == "keep";
    ((spec["dialect"] == "crontab" || is_extended) && spec["command"].is_string())
        .then(|| json!([spec["user"], spec["command"], spec["stdin"]]).to_string())
}

/// The end of such a name, from its four digits on. A repeated name has a number after them.
fn digits(name: &JobName) -> Option<&str> {
    let name = name.as_str();
    let mut last_parts = name
        .rmatch_indices('-')
        .take(2)
        .map(|(at, _)| &name[at + 1..]);
    last_parts.find(|part| {
        let word = part.split('-').next().unwrap_or_default();
        word.len() == 4 && word.bytes().all(|it| it.is_ascii_hexdigit())
    })
}

/// A definition without the keys that change nothing about its work.
fn work(definition: &Definition) -> Option<(String, &str)> {
    let mut spec: Value = tocsin_engine::read_json(&definition.spec).ok()?;
    let is_label = |key: &str| ["description", "tags", "renamed_from"].contains(&key);
    spec.as_object_mut()?.retain(|key, _| !is_label(key));
    spec.sort_all_objects();
    Some((spec.to_string(), &definition.inherited))
}

/// The files that a job takes.
fn watched(definition: &Definition) -> Option<PathBuf> {
    let watch = definition.job.inbox().or(definition.job.gate())?;
    Some(watch.base.as_path().join(&watch.glob))
}

/// What to say of a job whose `renamed_from` came after both names had a state.
pub(crate) fn late_rename_warning(old: &JobName) -> String {
    format!(
        "`renamed_from = \"{old}\"` has no effect, because this job already had a state of its own; \
         {old} stays absent, with its history, runs and records of files"
    )
}

/// The jobs that leave and those that appear, as they are paired off.
struct Pairing<'a> {
    olds: Vec<(&'a JobName, &'a Definition)>,
    news: Vec<(&'a JobName, &'a Definition)>,
    renames: Vec<(JobName, JobName)>,
}

impl<'a> Pairing<'a> {
    /// Pairs, in order, the jobs that are written alike.
    fn pair_identical(&mut self) {
        let written = |it: &'a Definition| (&it.spec, &it.inherited);
        let mut identical = HashMap::<_, VecDeque<_>>::new();
        for &(old, definition) in &self.olds {
            identical
                .entry(written(definition))
                .or_default()
                .push_back(old);
        }
        let pairs = self.news.iter().filter_map(|&(new, definition)| {
            Some((identical.get_mut(&written(definition))?.pop_front()?, new))
        });
        let pairs = pairs.collect();
        self.take(pairs);
    }

    /// Pairs two jobs wherever they alone share a key.
    fn pair_by<K: Ord>(&mut self, key: impl Fn(&'a JobName, &'a Definition) -> Option<K>) {
        let mut groups = BTreeMap::<_, [Vec<_>; 2]>::new();
        for (side, jobs) in [&self.olds, &self.news].into_iter().enumerate() {
            for &(name, definition) in jobs {
                if let Some(key) = key(name, definition) {
                    groups.entry(key).or_default()[side].push(name);
                }
            }
        }
        let pairs = groups
            .values()
            .filter_map(|[olds, news]| match (&olds[..], &news[..]) {
                (&[old], &[new]) => Some((old, new)),
                _ => None,
            });
        self.take(pairs.collect());
    }

    fn take(&mut self, pairs: Vec<(&JobName, &JobName)>) {
        let paired: BTreeSet<_> = pairs.iter().flat_map(|&(old, new)| [old, new]).collect();
        self.olds.retain(|(name, _)| !paired.contains(name));
        self.news.retain(|(name, _)| !paired.contains(name));
        let pairs = pairs
            .into_iter()
            .map(|(old, new)| (old.clone(), new.clone()));
        self.renames.extend(pairs);
    }
}

/// The jobs that have changed their names.
pub(super) struct Renames {
    /// As `(old, new)`.
    pub(super) pairs: Vec<(JobName, JobName)>,
    /// Jobs whose `renamed_from` has no effect, with that name.
    pub(super) late: Vec<(JobName, JobName)>,
}

impl Renames {
    /// Pairs each job that appears with the one that it continues.
    ///
    /// `stays` tells whether the new file has a name.
    pub(super) fn find(
        turns: &mut Turns<'_, '_, '_>,
        file: &JobsFile,
        leaving: &BTreeSet<JobName>,
        appearing: &[(&JobName, &Definition)],
        stays: impl Fn(&JobName) -> bool,
    ) -> Result<Self, Error> {
        let since = earlier(turns.now(), ONE_DEPLOY);
        let recent = turns.read(|db| db.absent_since(since))?;
        let mut free = leaving.clone();
        free.extend(recent.into_iter().filter(|name| !stays(name)));
        let declared =
            (file.jobs.iter()).filter_map(|(name, it)| Some((name, it.job.renamed_from.as_ref()?)));
        let mut wanted: BTreeSet<_> = declared.clone().map(|(_, old)| old).collect();
        if !(appearing.is_empty() || (free.is_empty() && wanted.is_empty())) {
            wanted.extend(appearing.iter().map(|it| it.0).chain(&free));
        }
        let mut stored = BTreeMap::new();
        for names in Vec::from_iter(wanted).chunks(JOBS_A_READ) {
            let jobs = turns.read(|db| db.readable_jobs(names.iter().copied()))?;
            stored.extend(jobs.into_iter().map(|job| (job.name.clone(), job)));
        }

        let pairs = pair(&stored, &free, leaving, appearing, stays);
        let moved: BTreeSet<_> = pairs.iter().map(|(old, _)| old).collect();
        let is_late =
            |old| !moved.contains(old) && (leaving.contains(old) || is_absent(&stored, old));
        let late = (declared.filter(|it| is_late(it.1)))
            .map(|(name, old)| (name.clone(), old.clone()))
            .collect();
        Ok(Self { pairs, late })
    }
}

fn is_absent(stored: &BTreeMap<JobName, StoredJob>, name: &JobName) -> bool {
    (stored.get(name)).is_some_and(|it| it.state.absence().is_some())
}

/// `free` are the jobs that are leaving or have just left. `stored` has those that can be read.
fn pair(
    stored: &BTreeMap<JobName, StoredJob>,
    free: &BTreeSet<JobName>,
    leaving: &BTreeSet<JobName>,
    appearing: &[(&JobName, &Definition)],
    stays: impl Fn(&JobName) -> bool,
) -> Vec<(JobName, JobName)> {
    let (mut renames, mut unpaired) = (Vec::new(), Vec::new());
    let mut taken = BTreeSet::new();
    for &(new, definition) in appearing {
        let declared = (definition.job.renamed_from.as_ref()).filter(|old| !stays(old));
        if free.is_empty() && declared.is_none() {
            continue;
        }
        let old = match declared {
            Some(old) if leaving.contains(old) => Some(old),
            // It has a state of its own to go on with.
            _ if is_absent(stored, new) => continue,
            Some(old) if is_absent(stored, old) => Some(old),
            // The file from before a rename has come back.
            _ => (stored.get(new).and_then(|own| own.state.renamed_to()))
                .filter(|old| free.contains(*old)),
        };
        match old.filter(|&old| taken.insert(old.clone())) {
            Some(old) if stored.contains_key(old) => renames.push((old.clone(), new.clone())),
            Some(_) => {}
            None => unpaired.push((new, definition)),
        }
    }
    if unpaired.is_empty() {
        return renames;
    }
    let olds = free.difference(&taken);
    let mut pairing = Pairing {
        olds: (olds.filter_map(|old| Some((old, &stored.get(old)?.definition)))).collect(),
        news: unpaired,
        renames,
    };
    pairing.pair_identical();
    pairing.pair_by(|_, definition| work(definition));
    pairing.pair_by(|_, definition| watched(definition));
    // A line that has not changed keeps its digits, even if a release chooses other words for it.
    pairing.pair_by(|name, definition| crontab_line(name, &definition.spec).zip(digits(name)));
    pairing.pair_by(|name, definition| crontab_line(name, &definition.spec));
    pairing.renames
}

impl Pass<'_, '_> {
    /// About how many records a rename of a claimed job rewrites.
    pub(super) fn records_of(&self, job: &JobName) -> i64 {
        let machine = self.jobs.get(job).map(|claimed| &claimed.machine);
        machine.map_or(0, |it| {
            let most = i64::from(it.job().keep.runs)
                .saturating_add_unsigned(it.state().unfinished() as u64);
            it.state().last_number().min(most)
        })
    }

    /// Moves jobs, as `(old, new)`, to names that no job is defined under. Returns the old names of those that moved.
    ///
    /// One stays if it has been forgotten, or if what is stored under either name cannot be read.
    pub(super) fn rename_all<'n>(
        &mut self,
        mut renames: Vec<(&'n JobName, &'n JobName)>,
    ) -> Result<BTreeSet<&'n JobName>, StoreError> {
        let unreadable = self.claim_readable(renames.iter().flat_map(|it| [it.0, it.1]))?;
        renames.retain(|&(old, new)| {
            let is_kept = (self.jobs.get(old)).is_some_and(|it| !it.machine.state().is_removed());
            is_kept && !unreadable.contains(new)
        });
        if renames.is_empty() {
            return Ok(BTreeSet::new());
        }
        for &(old, new) in &renames {
            if let Some(earlier) = self.jobs.get_mut(new) {
                earlier.machine.remove();
            }
            tracing::info!(job = %new, from = %old, "a job has been renamed");
        }
        let olds: BTreeSet<_> = renames.iter().map(|it| it.0).collect();
        let mut watching = olds.clone();
        watching.retain(|&old| self.jobs[old].machine.job().watch.is_some());
        // The rows must be up to date before they move.
        self.free_slots()?;
        self.save_unreported(renames.iter().flat_map(|it| [it.0, it.1]))?;
        self.db.rename_all(&renames)?;
        self.rename_in_maintenances(&renames)?;
        self.rename_upstreams(&renames)?;
        // Whoever watches their files learns from the report that the old names are gone.
        self.claim_all(watching)?;
        Ok(olds)
    }
}
