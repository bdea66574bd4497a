//! The recurring maintenances of all the files.

use std::collections::BTreeMap;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::Value;
use tocsin_engine::{
    Covered, Definition, JobName, Maintenance, MaintenanceRule, MaintenanceTerms, Recurrence,
    fold_tag,
};
use tocsin_schedule::{Dialect, Parser, Schedule};

use super::FileSpec;
use crate::fault::Faults;
use crate::job::{Name, Text, accept, check_fires};
use crate::shape::{Field, Positive, Strings, did_you_mean, table, words};
use crate::{JobContext, Segment};

table! {
    MaintenanceSpec, "a maintenance" {
        /// When each window opens, in any schedule language. A list means the union.
        schedule: Strings,
        /// The language of `schedule`. By default its shape decides.
        dialect: Dialect,
        /// The IANA zone of wall times. By default the file's, or else the host's.
        timezone: TimeZone,
        /// How long each window stays open.
        duration: Positive,
        /// Whether it covers every job, in place of `tags` and `jobs`.
        all: bool,
        /// It covers the jobs that have one of these tags.
        tags: Vec<Name>,
        /// It covers the jobs of these names.
        jobs: Vec<JobName>,
        /// What becomes of the occurrences in a window. The default is `skip`.
        rule: MaintenanceRule,
        /// What it is for.
        note: Text,
    }
}

words!(MaintenanceRule { "skip" => Skip, "defer" => Defer });

impl MaintenanceSpec {
    fn resolve(&self, context: &JobContext, faults: &mut Faults) -> Option<MaintenanceTerms> {
        for (key, is_written) in [
            ("schedule", self.schedule.is_written()),
            ("duration", self.duration.is_written()),
        ] {
            if !is_written {
                faults.error(format!("a maintenance needs a `{key}`"));
            }
        }
        let note = self.note.get().map(|note| note.0.clone());
        let most = Maintenance::MAX_NOTE_BYTES;
        if let Some(found) = note.as_ref().map(String::len).filter(|&it| it > most) {
            faults.error_at(
                "note",
                format!("expected at most {most} bytes, found {found}"),
            );
        }
        let (covered, schedule) = (self.covered(faults), self.schedule(context, faults));
        Some(MaintenanceTerms {
            covered: covered?,
            rule: self.rule.value().unwrap_or(MaintenanceRule::Skip),
            note,
            recurrence: Some(Recurrence {
                name: context.name.clone(),
                schedule: schedule?,
                duration: self.duration.get()?.0,
            }),
        })
    }

    fn covered(&self, faults: &mut Faults) -> Option<Covered> {
        let (tags, jobs) = (self.tags.get(), self.jobs.get());
        let counts = [
            ("tags", tags.map_or(0, Vec::len)),
            ("jobs", jobs.map_or(0, Vec::len)),
        ];
        let most = Covered::MAX_LISTED;
        for (key, found) in counts.into_iter().filter(|it| it.1 > most) {
            faults.error_at(key, format!("expected at most {most} {key}, found {found}"));
        }
        match (self.all.is_on(), counts.iter().any(|it| it.1 > 0)) {
            (true, false) => return Some(Covered::All),
            (false, true) => {
                return Some(Covered::Some {
                    tags: tags
                        .into_iter()
                        .flatten()
                        .map(|it| fold_tag(&it.0))
                        .collect(),
                    jobs: jobs.into_iter().flatten().cloned().collect(),
                });
            }
            (true, true) => {
                faults.error_at(
                    "all",
                    "`all` covers every job, so it cannot go with `tags` or `jobs`",
                );
            }
            _ if matches!(self.tags, Field::Faulty) || matches!(self.jobs, Field::Faulty) => {}
            (false, false) => {
                let fault = faults.error("this maintenance covers no job");
                fault.help("give it `tags`, `jobs` or `all = true`");
            }
        }
        None
    }

    fn schedule(&self, context: &JobContext, faults: &mut Faults) -> Option<Schedule> {
        if matches!(self.dialect, Field::Faulty) {
            return None;
        }
        let parser = Parser::new()
            .job_name(context.name.as_str())
            .zone(self.timezone.value().or_else(|| context.zone.clone()))
            .host_zone(context.host_zone.clone())
            .dialect(self.dialect.value());
        let texts = self.schedule.get()?;
        let members = faults.at("schedule", |faults| {
            texts.each(faults, |text, faults| {
                let schedule = accept(parser.parse(text), faults)?;
                if schedule.at_start() || schedule.polls_files() || !schedule.events().is_empty() {
                    faults
                        .error("a window opens at a time, and not on an event, a file or a start");
                    return None;
                }
                check_fires(&schedule, context, faults);
                Some(schedule)
            })
        });
        Schedule::union(members?)
    }
}

#[derive(Default)]
pub(super) struct Maintenances {
    /// Each with the name of its file; `None` where it is faulty.
    defined: BTreeMap<String, (Option<MaintenanceTerms>, String)>,
}

impl Maintenances {
    /// Takes what one file defines.
    pub(super) fn add(
        &mut self,
        spec: &FileSpec,
        file: &str,
        (host_zone, now): (&TimeZone, Timestamp),
        faults: &mut Faults,
    ) {
        for (name, table) in spec.maintenance.get().into_iter().flatten() {
            let context = JobContext {
                name: name.clone(),
                base_dir: Default::default(),
                host_zone: host_zone.clone(),
                zone: spec.timezone.value(),
                now,
                refuse_past: false,
            };
            faults.at("maintenance", |faults| {
                let terms = faults.at(name, |faults| table.get()?.resolve(&context, faults));
                let earlier = self.defined.insert(name.clone(), (terms, file.into()));
                // Numbers are the names of those that are started by hand.
                let is_number = name.bytes().all(|it| it.is_ascii_digit());
                let message = match earlier {
                    Some((_, other)) => format!("maintenance `{name}` is also defined in `{other}`"),
                    None if is_number || name.parse::<JobName>().is_err() => {
                        "a maintenance's name has 1 to 128 letters, digits, `_`, `-` or `.`, does not start with `-` or `.`, and is no number".into()
                    }
                    None if self.defined.len() == Maintenance::MAX_IN_FORCE + 1 => {
                        format!("expected at most {} maintenances", Maintenance::MAX_IN_FORCE)
                    }
                    None => return,
                };
                faults.error_at(name, message).blame_key();
            });
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.defined.is_empty()
    }

    /// Reports each name and tag in a file's maintenances that none of `jobs` has.
    pub(super) fn check(top: &Value, jobs: &BTreeMap<JobName, Definition>, faults: &mut Faults) {
        let names = || jobs.keys().map(JobName::as_str);
        let tags = || {
            jobs.values()
                .flat_map(|it| &it.job.tags)
                .map(String::as_str)
        };
        let folded = std::collections::BTreeSet::from_iter(tags().map(fold_tag));
        for (name, table) in top["maintenance"].as_object().into_iter().flatten() {
            for key in ["jobs", "tags"] {
                let texts = table[key].as_array().into_iter().flatten().enumerate();
                for (index, text) in texts.filter_map(|(index, it)| Some((index, it.as_str()?))) {
                    let (message, help) = match key {
                        "jobs"
                            if text
                                .parse::<JobName>()
                                .is_ok_and(|it| !jobs.contains_key(&it)) =>
                        {
                            (format!("unknown job `{text}`"), did_you_mean(text, names()))
                        }
                        "tags" if !folded.contains(&fold_tag(text)) => (
                            format!("no job has the tag `{text}`"),
                            did_you_mean(text, tags()),
                        ),
                        _ => continue,
                    };
                    let report = |faults: &mut Faults| {
                        let fault = faults.error_at(key, message);
                        fault.path.push(Segment::Index(index));
                        fault.help = help;
                    };
                    faults.at("maintenance", |faults| faults.at(name, report));
                }
            }
        }
    }

    /// Those that have no fault.
    pub(super) fn sound(self) -> BTreeMap<String, MaintenanceTerms> {
        let all = self.defined.into_iter();
        all.filter_map(|(name, (terms, _))| Some((name, terms?)))
            .collect()
    }
}
