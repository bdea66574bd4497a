//! What the notifiers' `env_file`s set. Every attempt masks that, so none may wait long for it.

use std::collections::{BTreeMap, BTreeSet};
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use parking_lot::Mutex;
use tocsin_engine::EnvFiles;
use tokio::time::timeout;

use super::env_file::Variables;
use crate::blocking::Share;

/// An attempt goes on after this long, with what was last read.
const PATIENCE: Duration = Duration::from_millis(500);

static KNOWN: Mutex<BTreeMap<EnvFiles, Arc<Mutex<Known>>>> = Mutex::new(BTreeMap::new());

/// One notifier's files.
#[derive(Default)]
struct Known {
    variables: Arc<Variables>,
    /// When the first read began that no read has come back after.
    silent_since: Option<Instant>,
}

/// The notifiers' variables as an attempt found them, and the means to see later ones.
#[derive(Clone, Default)]
pub(crate) struct NotifierVariables(Vec<(Arc<Variables>, Arc<Mutex<Known>>)>);

impl NotifierVariables {
    pub(crate) async fn read(all: &BTreeSet<EnvFiles>) -> Self {
        let each = known(all).into_iter().map(|(files, known)| async move {
            let share = Share::of(
                "notifier's variables",
                files.first().map(|it| it.path.as_path()),
            );
            let (files, shared) = (files.clone(), known.clone());
            let mut read = pin!(share.run(move || refresh(&files, &shared)));
            // The wait for a thread does not count, or a busy server would mask too little.
            let hangs = || (known.lock().silent_since).is_some_and(|it| it.elapsed() > PATIENCE);
            while !hangs() && timeout(PATIENCE / 10, &mut read).await.is_err() {}
            (known.lock().variables.clone(), known.clone())
        });
        Self(join_all(each).await)
    }

    /// As [`read`](Self::read), on this thread and however long it takes.
    pub(crate) fn read_here(all: &BTreeSet<EnvFiles>) -> Self {
        let each = known(all).into_iter().map(|(files, known)| {
            refresh(files, &known);
            (known.lock().variables.clone(), known.clone())
        });
        Self(each.collect())
    }

    /// Each name with its value, including those of a read that came back late.
    pub(super) fn entries(&self) -> Vec<(String, String)> {
        let mut entries = Vec::new();
        for (found, known) in &self.0 {
            let later = Some(known.lock().variables.clone()).filter(|it| !Arc::ptr_eq(it, found));
            let all = found.all().chain(later.iter().flat_map(|it| it.all()));
            entries.extend(all.map(|(name, value)| (name.clone(), value.clone())));
        }
        entries
    }
}

fn known(all: &BTreeSet<EnvFiles>) -> Vec<(&EnvFiles, Arc<Mutex<Known>>)> {
    let mut known = KNOWN.lock();
    // The files of a notifier that has gone are forgotten once nothing reads or masks them.
    known.retain(|files, it| all.contains(files) || Arc::strong_count(it) > 1);
    let each = all.iter().filter(|files| !files.is_empty());
    each.map(|files| (files, known.entry(files.clone()).or_default().clone()))
        .collect()
}

fn refresh(files: &EnvFiles, known: &Mutex<Known>) {
    known.lock().silent_since.get_or_insert_with(Instant::now);
    let mut variables = Variables::default();
    // A fault in a notifier's file is reported by its deliveries, and is no job's.
    files.iter().for_each(|file| _ = variables.add(file));
    *known.lock() = Known {
        variables: variables.into(),
        silent_since: None,
    };
}
