//! Starting, ending and listing maintenance, and pausing a job for a time.

use std::cmp::Reverse;

use jiff::Timestamp;
use tocsin_api::{
    JobView, MaintenanceState, MaintenanceView, NewMaintenance, NewPause, Page, words,
};
use tocsin_engine::{Covered, JobName, Maintenance, MaintenanceRule, MaintenanceTerms, fold_tag};
use tocsin_store::{Error as StoreError, Reader};

use super::once::Once;
use super::{Caller, ErrorKind, Result, Service, ServiceError, View, jobs};
use crate::End;
use crate::handle::Scope;
use crate::maintenance::find;

fn view(maintenance: &Maintenance, now: Timestamp) -> MaintenanceView {
    let next = || {
        maintenance
            .window_from(now)
            .filter(|_| !maintenance.is_over(now))
    };
    let (state, since, until) = match (maintenance.open_window(now), next()) {
        (Some(open), _) => (MaintenanceState::Active, open.start, open.until()),
        (None, Some(next)) => (MaintenanceState::Scheduled, next.start, next.until()),
        (None, None) => (
            MaintenanceState::Ended,
            maintenance.since,
            maintenance.until,
        ),
    };
    let terms = &maintenance.terms;
    let (tags, jobs) = match &terms.covered {
        Covered::All => Default::default(),
        Covered::Some { tags, jobs } => (
            tags.iter().cloned().collect(),
            jobs.iter().cloned().collect(),
        ),
    };
    MaintenanceView {
        id: maintenance.id(),
        state,
        all: terms.covered == Covered::All,
        tags,
        jobs,
        rule: terms.rule,
        note: terms.note.clone(),
        by: maintenance.by.clone(),
        recurs: terms.recurrence.as_ref().map(|it| {
            let (sentence, zone) = (it.schedule.describe(), words::zone_name(it.schedule.zone()));
            format!("{sentence} ({zone}), for {}", words::span(it.duration))
        }),
        since,
        until,
        running: 0,
    }
}

/// How each of `all` stands, with its running attempts.
fn views<'a>(
    db: &mut Reader<'_>,
    all: impl IntoIterator<Item = &'a Maintenance>,
    now: Timestamp,
) -> Result<Vec<MaintenanceView>, StoreError> {
    let (mut views, mut running) = (Vec::new(), None);
    for maintenance in all {
        let mut view = view(maintenance, now);
        if view.state == MaintenanceState::Active {
            let jobs = match &mut running {
                Some(jobs) => jobs,
                unread => unread.insert(db.running_jobs()?),
            };
            let covered = &maintenance.terms.covered;
            let own = jobs
                .iter()
                .filter(|(name, (_, tags))| covered.includes(name, tags));
            view.running = own.map(|(_, (count, _))| count).sum();
        }
        views.push(view);
    }
    Ok(views)
}

/// The maintenances that have a window open at `now`.
pub(crate) fn active(
    db: &mut Reader<'_>,
    now: Timestamp,
) -> Result<Vec<MaintenanceView>, StoreError> {
    let all = db.maintenances_since(now)?;
    views(
        db,
        all.all().iter().filter(|it| it.open_window(now).is_some()),
        now,
    )
}

async fn get(service: &Service, id: String) -> Result<MaintenanceView> {
    let now = service.now();
    let found = service.read(move |db| {
        let all = db.maintenances()?;
        Ok(views(db, [find(all.all(), &id)?], now)?.pop())
    });
    (found.await?).ok_or_else(|| ErrorKind::Internal.because("the maintenance has no view"))
}

impl View {
    /// One maintenance, by its number or name.
    pub async fn maintenance(&self, id: String) -> Result<MaintenanceView> {
        get(&self.service, id).await
    }

    /// Those that are in force, or else those that are `past`; the newest first, from below the number `before`.
    pub async fn maintenances(
        &self,
        past: bool,
        before: Option<i64>,
        limit: usize,
    ) -> Result<Page<MaintenanceView>> {
        let now = self.service.now();
        let page = self.service.read(move |db| {
            let all = db.maintenances_since(if past { Timestamp::MIN } else { now })?;
            let mut all = Vec::from_iter(all.all());
            all.retain(|it| {
                it.is_over(now) == past && before.is_none_or(|before| it.number < before)
            });
            all.sort_by_key(|it| Reverse(it.number));
            let Page { items, next_cursor } = Page::cut(all, limit, |it| it.number.to_string());
            let items = views(db, items, now)?;
            Ok(Page { items, next_cursor })
        });
        page.await
    }
}

/// The end that `for` or `until` gives.
fn end_of(length: Option<String>, until: Option<Timestamp>, now: Timestamp) -> Result<End> {
    match (length, until) {
        (None, None) => Ok(End::OnRequest),
        (Some(_), Some(_)) => Err(ServiceError::invalid(
            "/until",
            "expected `for` or `until`, found both",
        )),
        (None, Some(until)) if until > now => Ok(End::At(until)),
        (None, Some(until)) => {
            let message = format!("expected an instant in the future, found {until}");
            Err(ServiceError::invalid("/until", message))
        }
        (Some(text), None) => match tocsin_config::parse_duration(&text) {
            Ok(length) if !length.is_zero() => Ok(End::After(length)),
            _ => {
                let message = format!(
                    "expected a duration longer than zero, such as `90m` or `2h`, found `{text}`"
                );
                Err(ServiceError::invalid("/for", message))
            }
        },
    }
}

fn note_of(note: Option<String>) -> Result<Option<String>> {
    let most = Maintenance::MAX_NOTE_BYTES;
    match note.as_ref().map_or(0, String::len) {
        found if found > most => {
            let message = format!("expected at most {most} bytes, found {found}");
            Err(ServiceError::invalid("/note", message))
        }
        _ => Ok(note.filter(|note| !note.trim().is_empty())),
    }
}

fn covered_by(request: &NewMaintenance) -> Result<Covered> {
    let most = Covered::MAX_LISTED;
    for (key, found) in [("/tags", request.tags.len()), ("/jobs", request.jobs.len())] {
        if found > most {
            return Err(ServiceError::invalid(
                key,
                format!("expected at most {most}, found {found}"),
            ));
        }
    }
    match (
        request.all,
        request.tags.is_empty() && request.jobs.is_empty(),
    ) {
        (true, true) => Ok(Covered::All),
        (false, false) => Ok(Covered::Some {
            tags: request.tags.iter().map(|it| fold_tag(it)).collect(),
            jobs: request.jobs.iter().cloned().collect(),
        }),
        (true, false) => Err(ServiceError::invalid(
            "/all",
            "it covers every job, so it cannot go with `tags` or `jobs`",
        )),
        (false, true) => Err(ServiceError::invalid(
            "",
            "say which jobs it covers: `all`, `tags` or `jobs`",
        )),
    }
}

/// Refuses a name or a tag that no job has.
fn require_jobs(db: &mut Reader<'_>, tags: &[String], names: &[JobName]) -> Result<()> {
    for tag in tags {
        // No tag has a NUL, and PostgreSQL takes no text with one.
        if tag.contains('\0') || !db.is_tag_in_use(tag)? {
            let message = format!("no job has the tag `{}`", tag.escape_debug());
            return Err(ServiceError::invalid("/tags", message));
        }
    }
    names
        .iter()
        .try_for_each(|name| match jobs::require(db, name) {
            Err(ServiceError::Refused(_, detail)) => Err(ServiceError::invalid("/jobs", detail)),
            found => found.map(drop),
        })
}

pub(crate) async fn start(
    service: &Service,
    caller: &Caller,
    request: NewMaintenance,
) -> Result<Once<MaintenanceView>> {
    let terms = MaintenanceTerms {
        covered: covered_by(&request)?,
        rule: request.rule.unwrap_or(MaintenanceRule::Skip),
        note: note_of(request.note)?,
        recurrence: None,
    };
    let end = end_of(request.length, request.until, service.now())?;
    let by = caller.name().to_owned();
    let started = service.change(move |pass| {
        require_jobs(pass.db(), &request.tags, &request.jobs)?;
        Ok(pass.start_maintenance(terms, end, &by)?)
    });
    let (maintenance, is_new) = started.await?;
    Ok(Once {
        answer: get(service, maintenance.id()).await?,
        is_repeat: !is_new,
    })
}

pub(crate) async fn end(service: &Service, id: String) -> Result<MaintenanceView> {
    let id = service.change(move |pass| Ok(pass.end_maintenance(&id).map(|()| id)?));
    get(service, id.await?).await
}

pub(crate) async fn pause(
    service: &Service,
    caller: &Caller,
    name: JobName,
    request: NewPause,
) -> Result<JobView> {
    let end = end_of(request.length, request.until, service.now())?;
    let note = note_of(request.note)?;
    let name = service.change_job(Scope::Cursor(name.clone()), move |pass| {
        let until = end.instant(pass.now());
        pass.defined_job(&name)?.pause_until(until, note);
        Ok(name)
    });
    jobs::get(service, caller, name.await?).await
}
