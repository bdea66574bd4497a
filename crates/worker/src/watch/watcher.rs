//! Watching one job's folder, which is reached only from a thread that may hang without harm.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use parking_lot::Mutex;
use tocsin_engine::{
    Arrival, Content, FileVersion, OsText, Pattern, Presence, Watch, WatchRequests, earlier,
};
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};

use super::{Duty, Finding, Folder, KnownFile, Reading, Settled, Settling, Wanted, WatchId};
use crate::source::{Source, answered};

/// Files in one transaction, so that a flood of them holds up no other job.
pub const BATCH: usize = 256;

/// A folder that has not answered after this long is reported.
const SILENCE: Duration = Duration::from_secs(30);

/// The pause after no thread could be had.
const RETRY: Duration = Duration::from_secs(1);

pub(super) struct Watcher {
    pub(super) source: Arc<dyn Source>,
    pub(super) folder: Arc<dyn Folder>,
    id: WatchId,
    pub(super) watch: Watch,
    /// Shared only with the one thread that is looking, while the task waits for it.
    pub(super) files: Arc<Mutex<Settling>>,
    /// How many findings it has told.
    findings: u64,
    pattern: Option<Arc<Pattern>>,
    /// The fault that the job was last told of, once it has been told anything.
    told: Option<Option<String>>,
    /// Shows that a long read is no hang.
    pub(super) reading: Arc<Reading>,
    /// What has been acted on. Unset until the job's records have been read.
    requests: Option<WatchRequests>,
}

impl Drop for Watcher {
    fn drop(&mut self) {
        self.reading.abandon();
    }
}

impl Watcher {
    pub(super) fn new(source: Arc<dyn Source>, folder: Arc<dyn Folder>, duty: &Duty) -> Self {
        Self {
            source,
            folder,
            id: duty.id.clone(),
            files: Arc::new(Mutex::new(Settling::new(duty.watch.settle))),
            watch: duty.watch.clone(),
            findings: 0,
            pattern: None,
            told: None,
            reading: Arc::default(),
            requests: None,
        }
    }

    /// Scans once, and tells the job of the files that have gone. Returns how long the scan took.
    pub(super) async fn look(&mut self, duty: &Duty) -> Duration {
        let pattern = match self.prepare(duty).await {
            Ok(pattern) => pattern,
            Err(fault) => {
                self.tell(Some(fault)).await;
                return Duration::ZERO;
            }
        };
        let (files, folder) = (self.files.clone(), self.folder.clone());
        let look = move || {
            let start = Instant::now();
            let scan = folder.scan(&pattern);
            let (during, mut files) = (start..Instant::now(), files.lock());
            let departures =
                files.observe(&scan, during, &mut *folder.inquire(&scan, &pattern.folder));
            (
                scan.fault().or_else(|| files.fault()),
                departures,
                start.elapsed(),
            )
        };
        let (fault, departures, cost) = self.off_thread(look).await;
        self.tell(fault).await;
        for batch in departures.chunks(BATCH) {
            let left = batch
                .iter()
                .map(|(path, why)| (path.as_path().into(), *why));
            self.report(Finding::Left(left.collect())).await;
        }
        cost
    }

    /// Brings what is known of the files up to date with the job's records, or says what keeps it from that.
    async fn prepare(&mut self, duty: &Duty) -> Result<Arc<Pattern>, String> {
        let known = self.pattern.clone();
        let pattern = known.map_or_else(|| self.watch.pattern().map(Arc::new), Ok);
        let pattern = self
            .pattern
            .insert(pattern.map_err(|error| error.to_string())?)
            .clone();
        let requests = duty.requests;
        let presences: &[_] = match self.requests {
            None => {
                self.find_places(&pattern).await?;
                self.report(Finding::Began).await;
                &[Presence::Here, Presence::Expected]
            }
            Some(seen) if seen == requests => return Ok(pattern),
            Some(seen) => {
                if seen.resets != requests.resets {
                    self.files.lock().reset();
                }
                &[Presence::Expected]
            }
        };
        let records = Arc::new(self.records(Wanted::With(presences.into())).await?);
        let (files, root, polls) = (self.files.clone(), pattern.folder.clone(), duty.polls);
        let recall = move || {
            let mut files = files.lock();
            for record in records.iter() {
                let path = root.join(record.place.as_path());
                // If its folder has moved, the record must learn its new path.
                let is_in_place =
                    record.presence == Presence::Here && path == record.path.as_path();
                match &record.version {
                    Some(taken)
                        if is_in_place && taken.content != Content::Unreadable && !polls =>
                    {
                        files.remember(path, taken.stamp, record.folder);
                    }
                    taken => files.expect(path, taken.as_ref().map(|it| it.stamp), record.folder),
                }
            }
        };
        self.off_thread(recall).await;
        self.requests = Some(requests);
        Ok(pattern)
    }

    /// Moves the records that were made under another `watch`, or another spelling of it.
    async fn find_places(&mut self, pattern: &Arc<Pattern>) -> Result<(), String> {
        let (folder, pattern) = (self.folder.clone(), pattern.clone());
        let moves_of = |records: Vec<KnownFile>| {
            let (folder, pattern, records) = (folder.clone(), pattern.clone(), Arc::new(records));
            move || {
                let moves = records.iter().zip(folder.places(&pattern, &records)?);
                let moves = moves.filter(|(from, to)| from.place.as_path() != to);
                let moves = moves.map(|(from, to)| (from.place.clone(), to.as_path().into()));
                Ok::<Arc<[_]>, String>(moves.collect())
            }
        };
        // This is tried at every look while the folder is missing, so the records are read only after it.
        self.off_thread(moves_of(Vec::new())).await?;
        let misplaced = self.records(Wanted::Misplaced).await?;
        let moves = self.off_thread(moves_of(misplaced)).await?;
        if !moves.is_empty() {
            self.report(Finding::Moved(moves)).await;
        }
        Ok(())
    }

    async fn records(&self, wanted: Wanted) -> Result<Vec<KnownFile>, String> {
        let records = self.source.files(&self.id, &wanted).await;
        records.map_err(|error| error.0)
    }

    /// A settled file, with the time of its last change put on the scheduler's clock.
    pub(super) fn arrival(&self, file: &Settled, content: Content) -> Arrival {
        let (now, system_now) = (self.source.now(), Timestamp::now());
        let before = earlier(now, file.changed_before.elapsed());
        let scanned =
            |at: Option<Instant>| at.map_or(Timestamp::MIN, |at| earlier(now, at.elapsed()));
        let stamped = |nanos: i64| {
            let stamped = Timestamp::from_nanosecond(nanos.into()).ok()?;
            now.checked_add(system_now.duration_until(stamped)).ok()
        };
        let after = scanned(file.changed_after);
        // The file's own time is exact, if its clock agrees with what the scans have shown.
        let own = (file.stamp.changed.and_then(stamped))
            .filter(|at| (earlier(after, Arrival::CLOCK_TICK)..=before).contains(at));
        let changed = own.map_or(after..=before, |at| at..=at);
        // An upload may set any modification time, so the scans and the last change bound it.
        let modified = stamped(file.stamp.modified).unwrap_or(Timestamp::MAX);
        let written = modified
            .max(scanned(file.written_after))
            .min(*changed.start());
        Arrival {
            path: file.path.as_path().into(),
            version: FileVersion {
                stamp: file.stamp,
                content,
            },
            folder: file.folder,
            changed,
            written,
        }
    }

    /// The stored versions of these files, where they have any.
    pub(super) async fn taken_versions(
        &self,
        files: &[Settled],
    ) -> Option<Vec<Option<FileVersion>>> {
        let pattern = self.pattern.as_ref()?;
        let place = |file: &Settled| pattern.place_of(&file.path).as_path().into();
        let places: Vec<OsText> = files.iter().map(place).collect();
        let known = self.records(Wanted::At(places.clone())).await.ok()?;
        let known: HashMap<_, _> = known.into_iter().map(|it| (it.place, it.version)).collect();
        Some(places.iter().map(|it| known.get(it)?.clone()).collect())
    }

    /// Does blocking work, and waits however long it takes, so that a hung folder holds one thread.
    ///
    /// The thread is not Tokio's, whose pool the API needs and whose shutdown would wait for it.
    pub(super) async fn off_thread<T: Send + 'static>(
        &mut self,
        work: impl FnOnce() -> T + Clone + Send + 'static,
    ) -> T {
        loop {
            let ((reply, answer), work) = (oneshot::channel(), work.clone());
            let thread = std::thread::Builder::new().name("watch".into());
            let started = thread.spawn(move || drop(reply.send(work()))).map(drop);
            let mut answer = pin!(answer);
            let answer = loop {
                let progress = self.reading.progress();
                match timeout(SILENCE, &mut answer).await {
                    Ok(answer) => break answer,
                    Err(_) if self.reading.progress() != progress => {}
                    Err(_) => {
                        let glob = &self.watch.glob;
                        self.tell(Some(format!("the look for {glob:?} has not come back")))
                            .await;
                    }
                }
            };
            if let Ok(value) = answer {
                return value;
            }
            let cause = started
                .err()
                .map_or("it ended abruptly".into(), |error| error.to_string());
            self.tell(Some(format!("cannot look for files: {cause}")))
                .await;
            sleep(RETRY).await;
        }
    }

    /// Tells the source, trying until it has answered. See [`Source::found`].
    pub(super) async fn report(&mut self, finding: Finding) -> Option<usize> {
        self.findings += 1;
        answered(|| self.source.found(&self.id, self.findings, &finding)).await
    }

    /// Tells the job of a fault, or of its end, unless it knows.
    pub(super) async fn tell(&mut self, fault: Option<String>) {
        if self.told.as_ref() != Some(&fault) {
            self.told = Some(fault.clone());
            self.report(Finding::Fault(fault)).await;
        }
    }
}
