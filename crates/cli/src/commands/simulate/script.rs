//! What pretend attempts and approvers do, as the options say.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use tocsin_config::{Diagnostic, JobsFile, nearest};
use tocsin_engine::{Action, Assignment, JobName, StepName, Work, Workflow};
use tocsin_runtime::Behaviour;

/// How many items a list has unless `--items` says.
const DEFAULT_ITEMS: u32 = 3;

/// A job, or one of its steps.
type Target = (JobName, Option<StepName>);

#[derive(Default)]
pub(super) struct Script {
    fails: Vec<Target>,
    takes: BTreeMap<Target, Duration>,
    /// The steps that give lists, and their lengths.
    items: BTreeMap<Target, u32>,
    /// The commands that have nothing to do.
    skips: BTreeSet<Target>,
    /// What each `when` that is not evaluated comes to.
    verdicts: BTreeMap<Target, bool>,
}

impl Script {
    pub(super) fn new(
        file: &JobsFile,
        fail: &[String],
        takes: &[(String, Duration)],
        items: &[(String, u32)],
    ) -> Result<Self, Diagnostic> {
        let mut script = Self::default();
        for text in fail {
            script.fails.push(target("--fail", text, file)?);
        }
        for (text, takes) in takes {
            script.takes.insert(target("--takes", text, file)?, *takes);
        }
        for (name, defined) in &file.jobs {
            let steps = defined.job.workflow().map_or(&[][..], Workflow::steps);
            for source in steps.iter().filter_map(|step| step.for_each.clone()) {
                (script.items).insert((name.clone(), Some(source)), DEFAULT_ITEMS);
            }
        }
        for (text, count) in items {
            let (job, step) = target("--items", text, file)?;
            let workflow = file.jobs[&job].job.workflow();
            let mut source = step.as_ref();
            while let Some(list) = source.and_then(|it| workflow?.step(it)?.for_each.as_ref()) {
                source = Some(list);
            }
            let length = script.items.get_mut(&(job, source.cloned()));
            *length.ok_or_else(|| {
                Diagnostic::error(format!("`{text}` in `--items` has no part in a `for_each`"))
                    .with_help("name a step that has `for_each`, or the step that gives its list")
            })? = *count;
        }
        Ok(script)
    }

    /// Takes `--skip`. A `when` that reads outputs is otherwise true, and the warning says so.
    pub(super) fn decide_conditions(
        &mut self,
        file: &JobsFile,
        skip: &[String],
    ) -> Result<Option<Diagnostic>, Diagnostic> {
        for text in skip {
            let (name, step) = target("--skip", text, file)?;
            let job = &file.jobs[&name].job;
            let own = step.as_ref().and_then(|step| job.workflow()?.step(step));
            let action = match own.map(|it| &it.work) {
                Some(Work::Action(action)) => action,
                _ => &job.action,
            };
            if own.is_some_and(|it| it.when.is_some()) {
                self.verdicts.insert((name, step), false);
            } else if let Action::Command(command) = action
                && (command.exit_codes.iter()).any(|codes| !codes.skip.is_empty())
            {
                self.skips.insert((name, step));
            } else {
                let message =
                    format!("`{text}` in `--skip` has no `when`, and no `exit_codes.skip`");
                return Err(Diagnostic::error(message));
            }
        }
        let mut assumed = Vec::new();
        for (name, defined) in &file.jobs {
            for step in defined.job.workflow().map_or(&[][..], Workflow::steps) {
                if step.when.as_ref().is_some_and(|it| it.reads_outputs()) {
                    let target = (name.clone(), Some(step.name.clone()));
                    if *self.verdicts.entry(target).or_insert(true) {
                        assumed.push(format!("`{name}/{}`", step.name));
                    }
                }
            }
        }
        Ok(tocsin_api::words::listed(assumed.into_iter()).map(|steps| {
            let message = format!(
                "no step gives a real output here, so the `when` of {steps} is taken to be true"
            );
            Diagnostic::warning(message).with_help("`--skip JOB/STEP` makes it false")
        }))
    }

    /// What a job's attempts do, or its heartbeat's sender.
    pub(super) fn of_job(&self, job: &JobName) -> Behaviour {
        self.of((job.clone(), None))
    }

    /// What the approver of a step does. The job's own options do not apply.
    pub(super) fn of_step(&self, job: &JobName, step: &StepName) -> Behaviour {
        self.of((job.clone(), Some(step.clone())))
    }

    /// What an attempt does. A step's options come before its job's.
    pub(super) fn of_assignment(&self, assignment: &Assignment) -> Behaviour {
        let whole = self.of_job(&assignment.id.run.job);
        let Some(task) = &assignment.task else {
            return whole;
        };
        let step = (assignment.id.run.job.clone(), Some(task.step.clone()));
        Behaviour {
            takes: self.takes.get(&step).copied().unwrap_or(whole.takes),
            fails: whole.fails || self.fails.contains(&step),
            skips: self.skips.contains(&step),
            verdict: self.verdicts.get(&step).copied(),
            items: self
                .items
                .get(&step)
                .copied()
                .filter(|_| task.item.is_none()),
        }
    }

    fn of(&self, target: Target) -> Behaviour {
        Behaviour {
            takes: self.takes.get(&target).copied().unwrap_or_default(),
            fails: self.fails.contains(&target),
            items: None,
            skips: self.skips.contains(&target),
            verdict: None,
        }
    }
}

/// Reads `JOB` or `JOB/STEP`. A dot also parts them, unless a job has that very name.
fn target(flag: &str, text: &str, file: &JobsFile) -> Result<Target, Diagnostic> {
    let job = |text: &str| file.jobs.get_key_value::<JobName>(&text.parse().ok()?);
    let unknown = |message: String, near: Option<&str>| match near {
        Some(near) => Diagnostic::error(message).with_help(format!("did you mean `{near}`?")),
        None => Diagnostic::error(message),
    };
    if let Some((name, _)) = job(text) {
        return Ok((name.clone(), None));
    }
    let dotted = text
        .rsplit_once('.')
        .filter(|(name, _)| job(name).is_some());
    let (name, step) = text.split_once('/').or(dotted).unwrap_or((text, ""));
    let (name, defined) = job(name).ok_or_else(|| {
        let near = nearest(name, file.jobs.keys().map(JobName::as_str));
        unknown(format!("unknown job `{name}` in `{flag}`"), near)
    })?;
    let steps = defined.job.workflow().map_or(&[][..], Workflow::steps);
    let found = steps.iter().find(|it| it.name.as_str() == step);
    let found = found.ok_or_else(|| {
        let near = nearest(step, steps.iter().map(|it| it.name.as_str()));
        unknown(
            format!("job `{name}` has no step `{step}`, in `{flag}`"),
            near,
        )
    })?;
    Ok((name.clone(), Some(found.name.clone())))
}
