//! `after`: the jobs that a job waits for. Whether they exist is left to whoever knows the others.

use serde_json::{Value, json};
use tocsin_engine::{After, Job, JobName, Match};

use super::JobContext;
use super::spec::JobSpec;
use crate::Segment;
use crate::fault::Faults;
use crate::shape::{Positive, Shape, expected, table, words};

table! {
    AfterSpec, "an entry of `after`" {
        /// The job's name.
        job: JobName,
        /// Which of its occurrences a run waits for. The default is `since_previous`.
        r#match: Match,
        /// How long a run waits before it is skipped. The default is until its job's next occurrence.
        wait: Positive,
    }
}

words!(Match { "since_previous" => SincePrevious, "same_date" => SameDate, "latest" => Latest });

impl Shape for After {
    fn read(value: &Value, faults: &mut Faults) -> Option<Self> {
        let spec = match value {
            Value::String(_) => return JobName::read(value, faults).map(Self::new),
            Value::Object(_) => AfterSpec::read(value, faults)?,
            _ => return expected("a job's name, or a table with `job`", value, faults),
        };
        if !spec.job.is_written() {
            (faults.error("an entry of `after` needs `job`"))
                .help("name one, as in `{ job = \"load\", match = \"latest\" }`");
        }
        let mut after = Self::new(spec.job.value()?);
        after.rule = spec.r#match.value().unwrap_or_default();
        after.wait = spec.wait.get().map(|wait| wait.0);
        Some(after)
    }

    fn schema() -> Value {
        let mut table = AfterSpec::schema();
        table["required"] = json!(["job"]);
        json!({ "anyOf": [JobName::schema(), table] })
    }
}

pub(super) fn set(job: &mut Job, spec: &JobSpec, context: &JobContext, faults: &mut Faults) {
    let Some(after) = spec.after.get().filter(|it| !it.is_empty()) else {
        return;
    };
    if after.len() > After::MOST {
        let (most, found) = (After::MOST, after.len());
        faults
            .error_at(
                "after",
                format!("expected at most {most} jobs, found {found}"),
            )
            .help("let a job with `noop = true` wait for some of them, and wait for that");
        return;
    }
    if job.schedule.is_some() && job.timed_schedule().is_none() {
        faults
            .error_at(
                "after",
                "`after` applies to occurrences, and this schedule has only events",
            )
            .inapplicable()
            .help("leave `schedule` out, and the job follows the first job that it names");
    }
    for (index, name) in after.iter().map(|it| &it.job).enumerate() {
        let message = if name.as_str() == context.name {
            "a job cannot wait for itself".into()
        } else if after[..index].iter().any(|it| it.job == *name) {
            format!("job `{name}` is named twice")
        } else {
            continue;
        };
        let fault = faults.error_at("after", message);
        fault.path.push(Segment::Index(index));
        // A default of `after` is for the other jobs of its file.
        fault.is_inapplicable = name.as_str() == context.name;
    }
    job.after.clone_from(after);
}

/// The JSON Pointer to the name in one entry of a job's `after`.
pub fn upstream_pointer(table: &Value, index: usize) -> String {
    match table["after"][index].is_object() {
        true => format!("/after/{index}/job"),
        false => format!("/after/{index}"),
    }
}

/// The error of a job that waits for the first of `others`, each of those for the next, and the last for it.
pub fn loop_of_jobs(name: &str, others: &[JobName]) -> String {
    let others = String::from_iter(others.iter().map(|it| format!("`{it}` → ")));
    format!("these jobs wait for each other in a loop: `{name}` → {others}`{name}`")
}
