//! Sharing out watched folders among workers, and answering their watchers.

use std::time::Duration;

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tocsin_api::workers::{
    FilesQuery, FindingTaken, HeldWatch, KnownFiles, MOST_FILES, Seconds, WatchFinding, WatchKey,
    WatchRenewal, Watches, WorkerId,
};
use tocsin_engine::{Arrival, Content, Job, JobName, OsText, Watch, later};
use tocsin_store::{FoundWorker, LastFinding, Reader, WatchClaim, Worker};
use tocsin_worker::watch::{BATCH, Departure, Finding, KnownFile, Wanted};

use super::key_of;
use crate::handle::Scope;
use crate::service::{Caller, ErrorKind, Result, Service, ServiceError};
use crate::source::{act_on, selects};
use crate::watchers::{duty, stored};
use crate::workers::{Key, Rejection};

/// How often a worker asks while it watches, and while it waits to take over.
const WATCHING: Duration = Duration::from_millis(500);
const STANDING_BY: Duration = Duration::from_secs(2);

/// A hold outlasts a few renewals, however short the server's lease.
const SHORTEST_HOLD: Duration = Duration::from_secs(2);

/// The most watches that one pass gives or takes away.
const CHANGES_A_PASS: usize = 256;

/// The records that are read for one answer.
const PAGE: usize = 1000;

const MAX_PATH_BYTES: usize = 4096;
const MAX_FAULT_BYTES: usize = 4096;
const DIGEST_BYTES: usize = 64;

fn known_worker(db: &mut Reader<'_>, key: &Key) -> Result<Worker> {
    match db.worker(&key.0.0, &key.0.1)? {
        FoundWorker::Known(worker) => Ok(*worker),
        FoundWorker::Unknown | FoundWorker::Left => Err(Rejection::Unknown.into()),
        FoundWorker::Revoked => Err(Rejection::Revoked.into()),
    }
}

/// The watches that concern one worker.
struct Standing {
    worker: Worker,
    /// Each with its term, and when the hold ends.
    held: Vec<(WatchClaim, i64, Timestamp)>,
    /// Those that it could have, and nobody has.
    open: Vec<JobName>,
    /// Those that it has, and may not keep.
    forfeit: Vec<JobName>,
    /// Whether any could come to it without an edit.
    stands_by: bool,
}

impl Standing {
    fn read(db: &mut Reader<'_>, key: &Key, now: Timestamp) -> Result<Self> {
        let mut all = Self {
            worker: known_worker(db, key)?,
            held: Vec::new(),
            open: Vec::new(),
            forfeit: Vec::new(),
            stands_by: false,
        };
        let mut nodes = db.nodes()?;
        // A server's restart must not move its folders, and the runs of their files, to a worker.
        nodes.iter_mut().for_each(|node| node.draining = false);
        for claim in db.watch_claims()? {
            all.stands_by |= claim.suits(&all.worker, &[]);
            let suits = claim.suits(&all.worker, &nodes);
            match claim.hold_of(all.worker.id) {
                Some((term, until)) if suits => all.held.push((claim, term, until)),
                Some(_) => all.forfeit.push(claim.job),
                None if suits && claim.worker(now).is_none() => all.open.push(claim.job),
                None => {}
            }
        }
        Ok(all)
    }

    fn is_settled(&self) -> bool {
        self.open.is_empty() && self.forfeit.is_empty()
    }

    fn answer(&self, db: &mut Reader<'_>, asked: &WatchRenewal) -> Result<Watches> {
        let mut watches = Vec::new();
        for (claim, term, _) in &self.held {
            let is_known = asked.known.get(&claim.job) == Some(&claim.version);
            let update = match is_known {
                true => None,
                false => stored(db, claim.job.clone())?,
            };
            let duty = update.as_ref().and_then(|it| duty(it, 0)).map(|mut duty| {
                duty.watch.base = ".".into();
                json!(duty)
            });
            watches.push(HeldWatch {
                job: claim.job.clone(),
                term: *term,
                version: claim.version,
                polled_at: update.and_then(|it| it.state.polled_at()),
                duty,
            });
        }
        let again = match self.held.is_empty() && self.is_settled() {
            true => self.stands_by.then_some(STANDING_BY),
            false => Some(WATCHING),
        };
        let again = again.map(Seconds);
        Ok(Watches { watches, again })
    }
}

pub(in crate::service) async fn renew(
    service: &Service,
    caller: &Caller,
    id: WorkerId,
    asked: WatchRenewal,
) -> Result<Watches> {
    let (key, now) = (key_of(caller, id)?, service.now());
    let lease = service.handle.lease.as_ref().map(|it| it.length());
    let length = lease.unwrap_or(Duration::MAX);
    let length = length.clamp(SHORTEST_HOLD, WatchClaim::LONGEST_HOLD);
    let read = || {
        let (key, asked) = (key.clone(), asked.clone());
        service.read(move |db| {
            let standing = Standing::read(db, &key, now)?;
            let answer = standing.answer(db, &asked)?;
            Ok((standing, answer))
        })
    };
    let (standing, answer) = read().await?;
    // Most renewals write nothing.
    let fresh = later(now, length * 2 / 3)..=later(now, length);
    if standing.held.iter().any(|it| !fresh.contains(&it.2)) {
        let (worker, until) = (standing.worker.id, *fresh.end());
        (service.handle)
            .with_store(move |store| store.write_shared(|db| db.renew_watches(worker, until)))
            .await?;
    }
    if standing.is_settled() {
        return Ok(answer);
    }
    let own = key.clone();
    let settle = service.change(move |pass| {
        let (now, db) = (pass.now(), pass.db());
        let standing = Standing::read(db, &own, now)?;
        for job in standing.forfeit.iter().take(CHANGES_A_PASS) {
            db.release_watch(job, standing.worker.id)?;
        }
        for job in standing.open.iter().take(CHANGES_A_PASS) {
            tracing::info!(%job, worker = standing.worker.name, "a worker watches the job's files");
            db.give_watch(job, standing.worker.id, later(now, length))?;
        }
        Ok(())
    });
    settle.await?;
    Ok(read().await?.1)
}

fn not_held(job: &JobName) -> ServiceError {
    ErrorKind::Conflict.because(format!("this worker does not watch these files of {job}"))
}

/// The last finding of a watch, if that is the worker's.
fn held(db: &mut Reader<'_>, key: &Key, watch: &WatchKey) -> Result<LastFinding> {
    let worker = known_worker(db, key)?;
    (db.last_finding(&watch.job, worker.id, watch.term)?).ok_or_else(|| not_held(&watch.job))
}

fn watch_of(job: &Job, key: &WatchKey) -> Result<Watch> {
    let watch = job.watch.clone().filter(|it| it.glob == key.glob);
    watch.ok_or_else(|| not_held(&key.job))
}

fn parse<T: DeserializeOwned>(pointer: &str, json: Value) -> Result<T> {
    serde_json::from_value(json).map_err(|error| {
        // It may quote all of a value.
        let message = error.to_string();
        ServiceError::invalid(pointer, &message[..message.floor_char_boundary(500)])
    })
}

fn at_most(pointer: &str, most: usize, found: usize, what: &str) -> Result<()> {
    let refuse = || {
        ServiceError::invalid(
            pointer,
            format!("expected at most {most} {what}, found {found}"),
        )
    };
    (found <= most).then_some(()).ok_or_else(refuse)
}

pub(in crate::service) async fn files(
    service: &Service,
    caller: &Caller,
    id: WorkerId,
    query: FilesQuery,
) -> Result<KnownFiles> {
    let (key, job) = (key_of(caller, id)?, query.watch.job.clone());
    let (wanted, after) = (
        parse("/wanted", query.wanted)?,
        query.cursor.unwrap_or_default(),
    );
    if !after.bytes().all(|it| it.is_ascii_hexdigit()) {
        return Err(ServiceError::invalid("/cursor", "expected a `next_cursor`"));
    }
    let read = service.read(move |db| {
        held(db, &key, &query.watch)?;
        let stored = db.job(&job)?.ok_or_else(|| not_held(&job))?;
        let watch = watch_of(&stored.definition.job, &query.watch)?;
        let (mut records, mut next_cursor) = (Vec::new(), None);
        if let Wanted::At(places) = &wanted {
            at_most("/wanted", MOST_FILES, places.len(), "places")?;
            for place in places {
                records.extend(db.file(&job, place.as_path())?.map(|it| it.record));
            }
        } else {
            (records, next_cursor) = db.files_after(&job, &after, PAGE)?;
            let pattern = watch.pattern().ok();
            records.retain(|it| selects(&wanted, pattern.as_ref(), it));
        }
        let files = records.into_iter().map(KnownFile::from).map(|file| {
            let path = watch.below_base(&file.path).unwrap_or(file.path);
            json!(KnownFile { path, ..file })
        });
        let files = files.collect();
        Ok(KnownFiles { files, next_cursor })
    });
    read.await
}

pub(in crate::service) async fn found(
    service: &Service,
    caller: &Caller,
    id: WorkerId,
    told: WatchFinding,
) -> Result<FindingTaken> {
    let (key, watch) = (key_of(caller, id)?, told.watch);
    let (number, mut finding) = (told.number, parse("/finding", told.finding)?);
    if i64::try_from(number).is_err() || number == 0 {
        return Err(ServiceError::invalid(
            "/number",
            "expected a number from 1 that fits 63 bits",
        ));
    }
    check_sizes(&mut finding)?;
    // A finding that is not the worker's to make takes no pass, and learns nothing of the job.
    let own = (key.clone(), watch.clone());
    service.read(move |db| held(db, &own.0, &own.1)).await?;
    let take = service.change_job(Scope::Definition(watch.job.clone()), move |pass| {
        let mut last = held(pass.db(), &key, &watch)?;
        if number > last.number {
            let present = watch_of(pass.job(&watch.job)?.job(), &watch)?;
            let finding = finding.with_paths(|path| present.at_base(path));
            check_matches(&finding, &present)?;
            let taken = act_on(pass, &watch.job, finding)?;
            last = LastFinding { number, taken };
            pass.db().set_last_finding(&watch.job, last)?;
        }
        let taken = if number == last.number { last.taken } else { 0 };
        Ok(FindingTaken { taken })
    });
    take.await
}

/// A fault's text is cut short, since it is better shown in part than not at all.
fn check_sizes(finding: &mut Finding) -> Result<()> {
    let (most, count, paths): (_, _, Vec<&OsText>) = match finding {
        Finding::Began | Finding::Fault(None) => return Ok(()),
        Finding::Fault(Some(text)) => {
            *text = text[..text.floor_char_boundary(MAX_FAULT_BYTES)].replace('\0', "\u{fffd}");
            return Ok(());
        }
        Finding::Moved(all) => (
            MOST_FILES,
            all.len(),
            all.iter().flat_map(|it| [&it.0, &it.1]).collect(),
        ),
        Finding::Left(all) => (BATCH, all.len(), all.iter().map(|it| &it.0).collect()),
        Finding::Arrived(all) => (BATCH, all.len(), checked_paths(all)?),
        Finding::Polled(all) => (MOST_FILES, all.len(), checked_paths(all)?),
    };
    at_most("/finding", most, count, "files")?;
    for path in paths.iter().map(|it| it.as_os_str().as_encoded_bytes()) {
        at_most("/finding", MAX_PATH_BYTES, path.len(), "bytes in a path")?;
        if path.contains(&0) {
            return Err(ServiceError::invalid(
                "/finding",
                "expected a path, found a NUL",
            ));
        }
    }
    Ok(())
}

fn checked_paths(arrivals: &[Arrival]) -> Result<Vec<&OsText>> {
    for arrival in arrivals {
        if let Content::Digest(digest) = &arrival.version.content {
            at_most("/finding", DIGEST_BYTES, digest.len(), "bytes in a digest")?;
        }
    }
    Ok(arrivals.iter().map(|it| &it.path).collect())
}

/// A worker can make a run only for a file that the job watches.
fn check_matches(finding: &Finding, watch: &Watch) -> Result<()> {
    let paths: Vec<_> = match finding {
        Finding::Arrived(all) | Finding::Polled(all) => all.iter().map(|it| &it.path).collect(),
        Finding::Left(all) => {
            let unsettled = all.iter().filter(|it| it.1 == Departure::Unsettled);
            unsettled.map(|it| &it.0).collect()
        }
        Finding::Began | Finding::Moved(_) | Finding::Fault(_) => return Ok(()),
    };
    let pattern = watch.pattern().ok();
    let matches = |path: &OsText| (pattern.as_ref()).is_some_and(|it| it.matches(path.as_path()));
    match paths.into_iter().all(matches) {
        true => Ok(()),
        false => Err(ServiceError::invalid(
            "/finding",
            format!("expected only files that match `{}`", watch.glob),
        )),
    }
}
