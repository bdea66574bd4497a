//! Adding, changing and removing jobs.

pub mod draft;
mod examine;

use std::sync::Arc;

use serde_json::Value;
use tocsin_api::{JobView, READ_ONLY, Spec};
use tocsin_config::ResolvedJob;
use tocsin_engine::JobName;
use tocsin_store::{Definition, Origin, StoredJob};

use self::examine::Examiner;
use super::jobs::{self};
use crate::handle::Scope;
use crate::service::{Caller, ErrorKind, Result, Service, ServiceError};
use crate::{Error, Pass};

/// A definition is checked outside the pass, and so is checked again if another edit came first.
const TRIES: usize = 16;

/// What a definition does to the job of its name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Edit {
    /// There must be none.
    Create,
    /// It takes its place, if there is one.
    Replace,
    /// It is a JSON merge patch of it.
    Patch,
}

/// What the caller believes the job's revision to be.
#[derive(Clone)]
pub enum Expect {
    /// Any will do, and so will no job.
    Nothing,
    /// Any will do.
    Exists,
    /// It is one of these.
    OneOf(Vec<i64>),
}

/// A job that has been added or changed.
pub struct Defined {
    /// As it is now.
    pub job: JobView,
    /// There was none of its name.
    pub is_new: bool,
}

/// The name that a definition gives itself.
pub fn name_in(body: &Spec) -> Result<JobName> {
    let name = body.get("name").and_then(Value::as_str);
    let name =
        name.ok_or_else(|| ServiceError::invalid("/name", "expected the job's name, as a string"))?;
    name.parse::<JobName>()
        .map_err(|rule| ServiceError::invalid("/name", rule.to_string()))
}

pub(crate) async fn define(
    service: &Service,
    caller: &Caller,
    name: JobName,
    edit: Edit,
    mut body: Spec,
    expect: Expect,
) -> Result<Defined> {
    if body
        .shift_remove("name")
        .is_some_and(|given| given != name.as_str())
    {
        let message = format!("expected `{name}`, as in the path: a job cannot be renamed");
        return Err(ServiceError::invalid("/name", message));
    }
    body.retain(|key, _| !READ_ONLY.contains(&key.as_str()));
    for _ in 0..TRIES {
        let wanted = name.clone();
        let old = match edit {
            // The pass refuses a name that is taken.
            Edit::Create => None,
            _ => service.read(move |db| jobs::find(db, &wanted)).await?,
        };
        admit(&name, edit, old.as_ref().map(version), &expect)?;
        if edit == Edit::Patch && old.as_ref().is_some_and(|old| jobs::written(old).is_err()) {
            return Err(Error::Damaged(format!("job {name}"), "replace it with PUT").into());
        }
        let resolved = resolve(service, &name, edit, body.clone(), old.as_ref()).await?;
        let definition = Definition {
            inherited: String::new(),
            origin: Origin::Api,
            spec: resolved.spec.to_string(),
            job: Arc::new(resolved.job),
        };
        let (target, expect) = (name.clone(), expect.clone());
        let saved = service.change_job(Scope::Definition(name.clone()), move |pass| {
            let definition = pass.with_calendar(&definition)?;
            let present = version_in(pass, &target)?;
            admit(&target, edit, present, &expect)?;
            if edit == Edit::Patch && present != old.as_ref().map(version) {
                return Ok(None);
            }
            if is_damaged(pass, &target)? && !pass.db().has_readable_state(&target)? {
                let job = format!("job {target}");
                return Err(Error::Damaged(job, "delete it, and add it again").into());
            }
            if present != old.as_ref().map(version)
                || old.is_none_or(|old| old.damage.is_some() || old.definition != definition)
            {
                pass.define(&target, &definition)?;
            }
            Ok(Some((present.is_none(), pass.revision(&target)?)))
        });
        if let Some((is_new, revision)) = saved.await? {
            let mut job = jobs::get(service, caller, name).await?;
            if revision == Some(job.revision) {
                for warning in resolved.warnings {
                    if !job.warnings.contains(&warning.message) {
                        job.warnings.push(warning.message);
                    }
                }
            }
            return Ok(Defined { job, is_new });
        }
    }
    Err(ErrorKind::Conflict.because(format!(
        "job {name} keeps being changed by others; try again"
    )))
}

/// Ends a job's schedule. Its history stays.
pub(crate) async fn remove(service: &Service, name: JobName, expect: Expect) -> Result<()> {
    service
        .change_job(Scope::Definition(name.clone()), move |pass| {
            admit(&name, Edit::Patch, version_in(pass, &name)?, &expect)?;
            pass.refuse_if_awaited(&name)?;
            if is_damaged(pass, &name)? {
                make_readable(pass, &name)?;
            }
            pass.job(&name)?.remove();
            Ok(())
        })
        .await
}

fn is_damaged(pass: &mut Pass<'_, '_>, name: &JobName) -> Result<bool> {
    match pass.claim(name) {
        Err(tocsin_store::Error::Unreadable(_)) => Ok(true),
        claimed => Ok(claimed.map(|_| false)?),
    }
}

/// Drops what cannot be read of a job, so that it can be removed as any other is.
fn make_readable(pass: &mut Pass<'_, '_>, name: &JobName) -> Result<()> {
    if !pass.db().has_readable_state(name)? {
        // Without its record, an attempt could be neither stopped nor waited for by a new job of this name.
        if pass.db().holds_slot(name)? {
            let advice = "an attempt of it is still running, so delete it once that has ended";
            return Err(Error::Damaged(format!("job {name}"), advice).into());
        }
        pass.db().discard_unreadable(name)?;
        if !is_damaged(pass, name)? {
            return Ok(());
        }
    }
    let empty = Definition {
        inherited: String::new(),
        origin: Origin::Api,
        spec: "{}".into(),
        job: Arc::default(),
    };
    pass.store_definitions(&[(name, &empty)])?;
    Ok(())
}

/// A job's revision and origin.
type Version = (i64, Origin);

fn version(stored: &StoredJob) -> Version {
    (stored.revision, stored.definition.origin)
}

fn version_in(pass: &mut Pass<'_, '_>, name: &JobName) -> Result<Option<Version>> {
    if is_damaged(pass, name)? {
        return Ok(jobs::find(pass.db(), name)?.as_ref().map(version));
    }
    // Only the pass knows of a removal that it has yet to store.
    Ok(match pass.revision(name)? {
        Some(_) => pass.db().job(name)?.as_ref().map(version),
        None => None,
    })
}

fn admit(name: &JobName, edit: Edit, present: Option<Version>, expect: &Expect) -> Result<()> {
    let stale = |detail: String| Err(ErrorKind::Stale.because(detail));
    match (edit, present, expect) {
        (Edit::Create, Some(_), _) => Err(ErrorKind::Conflict.because(format!(
            "there is already a job {name}; change it with PUT or PATCH"
        ))),
        (Edit::Patch, None, _) => Err(Error::UnknownJob(name.clone()).into()),
        (_, Some((_, Origin::File)), _) => Err(ErrorKind::Conflict.because(format!(
            "job {name} comes from the jobs file, and can only be changed or removed there"
        ))),
        (_, None, Expect::Exists | Expect::OneOf(_)) => {
            stale(format!("If-Match expects a job {name}, and there is none"))
        }
        (_, Some((revision, _)), Expect::OneOf(revisions)) if !revisions.contains(&revision) => {
            stale(format!(
                "job {name} has changed since it was read: its ETag is now \"{revision}\""
            ))
        }
        _ => Ok(()),
    }
}

async fn resolve(
    service: &Service,
    name: &JobName,
    edit: Edit,
    body: Spec,
    old: Option<&StoredJob>,
) -> Result<ResolvedJob> {
    let examiner = Examiner::new(service, name.as_str(), old).await?;
    let mut spec = Value::Object(body);
    if edit == Edit::Patch {
        let patch = std::mem::replace(&mut spec, examiner.old.clone());
        merge(&mut spec, patch);
    }
    service
        .blocking(move || {
            // A job whose script has broken can still be disabled.
            let mut draft = match edit {
                Edit::Patch if examiner.leaves_alone(&spec, &["javascript", "steps"]) => {
                    examiner.examine_keys(&spec)
                }
                _ => examiner.examine(&spec),
            };
            if !draft.errors.is_empty() {
                let faults = draft.errors.into_iter().map(super::error::shown_fault);
                return Err(ServiceError::Invalid(faults.collect()));
            }
            // The pass looks the calendar up again, as it may have changed since.
            if let Some(holidays) = &mut draft.job.holidays {
                holidays.days = None;
            }
            Ok(ResolvedJob {
                job: draft.job,
                spec,
                warnings: draft.warnings,
            })
        })
        .await
}

/// Applies a JSON merge patch (RFC 7396).
fn merge(target: &mut Value, patch: Value) {
    let Value::Object(patch) = patch else {
        return *target = patch;
    };
    let mut table = match target.take() {
        Value::Object(table) => table,
        _ => Spec::new(),
    };
    for (key, value) in patch {
        if value.is_null() {
            table.shift_remove(&key);
        } else {
            merge(table.entry(key).or_insert(Value::Null), value);
        }
    }
    *target = table.into();
}
