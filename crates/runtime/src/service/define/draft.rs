//! What saving a definition would do. Nothing is stored.

mod outlook;

use serde_json::Value;
use tocsin_api::{Draft, Fault, NewDraft, Place, Remark, Spec, words};

use tocsin_config::{JobText, MAX_DIAGNOSTICS, job_as_toml};
use tocsin_engine::{Job, JobName, Moment};
use tocsin_schedule::{Dialect, Schedule, cleo, find_zone};
use tocsin_store::StoredJob;

use self::outlook::outlook;
use super::Examiner;
use crate::service::activity::Windows;
use crate::service::error::shown_fault;
use crate::service::preview::warning_at;
use crate::service::{AdminView, Result, ServiceError, ShownJob, View};

/// With an error under one of these, the times of the runs are not known.
const TIMING_KEYS: &[&str] = &[
    "dialect",
    "timezone",
    "dst_gap",
    "dst_fold",
    "poll_interval",
    "start",
    "until",
    "repeat",
    "holidays",
    "jitter",
    "first_run",
    "enabled",
];

impl AdminView {
    /// Says what saving a definition would do.
    pub async fn draft(&self, request: NewDraft) -> Result<Draft> {
        let NewDraft {
            replaces,
            name,
            job,
            toml,
        } = request;
        let (name, source) = match (job, toml) {
            (Some(job), None) => (name.or(replaces.clone()), Source::Table(job)),
            (None, Some(toml)) if name.is_none() => {
                let read = move || {
                    Ok((
                        JobText::parse(&toml).ok().map(|it| it.name),
                        Source::Toml(toml),
                    ))
                };
                self.service.blocking(read).await?
            }
            _ => {
                return Err(ServiceError::invalid(
                    "",
                    "expected `name` and `job`, or else `toml`",
                ));
            }
        };
        let name = name.unwrap_or_default();
        let wanted = replaces.as_ref().unwrap_or(&name).parse::<JobName>().ok();
        let now = self.service.now();
        let (stored, windows, seed) = self
            .service
            .read(move |db| {
                let stored = wanted.map(|name| db.listed_job(&name)).transpose()?;
                let windows = Windows::read(db, now)?;
                Ok((
                    stored.flatten(),
                    windows,
                    db.stored_seed()?.unwrap_or_default(),
                ))
            })
            .await?;
        let defined = stored.as_ref().filter(|it| it.state.is_defined());
        let review = Review {
            windows,
            examiner: Examiner::new(&self.service, &name, defined.filter(|_| replaces.is_some()))
                .await?,
            name_error: name_error(&name, replaces.as_deref(), defined.is_some()),
            stored: stored.filter(|it| replaces.is_some() || !it.state.is_defined()),
            moment: Moment {
                now: self.service.now(),
                seed,
            },
            host_zone: words::zone_name(&self.service.host_zone),
            name,
        };
        self.service
            .blocking(move || {
                Ok(match source {
                    Source::Table(table) => review.of(table.into(), None),
                    Source::Toml(toml) => match JobText::parse(&toml) {
                        Ok(text) => review.of(text.table.clone(), Some(&text)),
                        Err(errors) => Draft {
                            errors: errors.into_iter().map(on_text).collect(),
                            ..Draft::default()
                        },
                    },
                })
            })
            .await
    }
}

impl View {
    /// A job as it is stored, for those who cannot change it and for the editor's first look.
    pub async fn draft_of(&self, job: ShownJob) -> Result<Draft> {
        let (zone, mut table) = (job.zone()?, job.spec()?);
        let (stored, windows) = (job.stored, job.windows);
        let seed = self.service.read(|db| Ok(db.stored_seed()?)).await?;
        let moment = Moment {
            now: self.service.now(),
            seed: seed.unwrap_or_default(),
        };
        // A copy must mean the same outside its file.
        if let Some(zone) = tocsin_config::inherited_zone(&stored.definition.inherited) {
            table
                .entry("timezone")
                .or_insert(words::zone_name(&zone).into());
        }
        self.service
            .blocking(move || {
                let job = &stored.definition.job;
                Ok(Draft {
                    name: stored.name.to_string(),
                    toml: job_as_toml(stored.name.as_str(), &table),
                    revision: Some(stored.revision),
                    zone: Some(words::zone_name(&zone)),
                    outlook: outlook(stored.name.clone(), job, Some(&stored), windows, moment),
                    cleo: outline(table.get("schedule"), job),
                    json: Some(Value::from(table).to_string()),
                    ..Draft::default()
                })
            })
            .await
    }
}

fn remark_at(fault: Fault, place: Option<tocsin_config::Place>) -> Remark {
    let place = place.map(|it| Place {
        line: it.line,
        span: it.span.into(),
    });
    Remark { fault, place }
}

fn on_text((place, message): (tocsin_config::Place, String)) -> Remark {
    remark_at(Fault::new("", message), Some(place))
}

enum Source {
    Table(Spec),
    Toml(String),
}

fn name_error(name: &str, replaces: Option<&str>, is_taken: bool) -> Option<String> {
    match replaces {
        Some(old) => (old != name).then(|| format!("expected `{old}`: a job cannot be renamed")),
        None if is_taken => Some("there is already a job of this name".into()),
        None => name.parse::<JobName>().err().map(|rule| rule.to_string()),
    }
}

struct Review {
    windows: Windows,
    name: String,
    name_error: Option<String>,
    examiner: Examiner,
    /// The job whose state it would take over.
    stored: Option<StoredJob>,
    moment: Moment,
    host_zone: String,
}

impl Review {
    fn of(self, table: Value, text: Option<&JobText<'_>>) -> Draft {
        let read = self.examiner.examine(&table);
        let is_under = |key: &&str| {
            let first =
                |fault: &tocsin_config::Fault| fault.pointer().split('/').nth(1) == Some(key);
            read.errors.iter().any(first)
        };
        let is_timed = !TIMING_KEYS.iter().any(is_under);
        let remark = |fault| {
            let place = text.map(|text| text.locate(&fault));
            remark_at(shown_fault(fault), place)
        };
        let of_name = (self.name_error)
            .map(|message| remark_at(Fault::new("/name", message), text.map(JobText::locate_name)));
        let of_text = text.into_iter().flat_map(|text| text.errors.clone());
        let errors = (of_name.into_iter())
            .chain(of_text.map(on_text))
            .chain(read.errors.into_iter().take(MAX_DIAGNOSTICS).map(remark));
        let warnings = read.warnings.into_iter().take(MAX_DIAGNOSTICS).map(remark);

        let job = &read.job;
        let zone = match (&job.schedule, table["timezone"].as_str()) {
            (Some(schedule), _) => Some(words::zone_name(schedule.zone())),
            (None, Some(name)) => find_zone(name).ok().map(|zone| words::zone_name(&zone)),
            (None, None) => Some(self.host_zone),
        };
        let stored = self.stored.as_ref();
        let name = stored.map_or_else(|| JobName::from_lossy(&self.name), |it| it.name.clone());
        let is_stored = |stored: &&StoredJob| {
            let old = tocsin_engine::read_json::<Value>(&stored.definition.spec);
            stored.state.is_defined() && old.is_ok_and(|old| old == table)
        };
        Draft {
            toml: (table.as_object())
                .map(|it| job_as_toml(&self.name, it))
                .unwrap_or_default(),
            name: self.name,
            json: Some(table.to_string()),
            revision: stored.filter(is_stored).map(|stored| stored.revision),
            errors: errors.collect(),
            warnings: warnings.chain(advice(&table, job, self.moment)).collect(),
            zone,
            outlook: is_timed
                .then(|| outlook(name, job, stored, self.windows, self.moment))
                .flatten(),
            cleo: outline(table.get("schedule"), job),
        }
    }
}

/// The classic mistakes in the schedule.
fn advice(table: &Value, job: &Job, moment: Moment) -> Vec<Remark> {
    let members = job.schedule.iter().flat_map(Schedule::members);
    let of_member = |(index, member): (usize, &Schedule)| {
        let pointer = match table["schedule"].is_array() {
            true => format!("/schedule/{index}"),
            false => "/schedule".into(),
        };
        member
            .advice(moment.now)
            .into_iter()
            .map(move |warning| remark_at(warning_at(&pointer, &warning), None))
    };
    members
        .enumerate()
        .flat_map(of_member)
        .take(MAX_DIAGNOSTICS)
        .collect()
}

/// The choices of a schedule that is one Cleo string.
fn outline(written: Option<&Value>, job: &Job) -> Option<cleo::Outline> {
    job.schedule
        .as_ref()
        .filter(|it| it.dialect() == Dialect::Cleo)?;
    cleo::outline(written?.as_str()?).ok()
}
