//! What the notifiers' `env_file`s set. Every attempt masks that, so none may wait long for it.

mod list;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use parking_lot::Mutex;
use tocsin_engine::EnvFiles;

use self::list::List;
use super::env_file::Variables;

static LISTS: Mutex<BTreeMap<EnvFiles, Arc<List>>> = Mutex::new(BTreeMap::new());

/// The notifiers' variables as an attempt found them, and the means to see later ones.
#[derive(Clone, Default)]
pub(crate) struct NotifierVariables(Vec<(Arc<Variables>, Arc<List>)>);

impl NotifierVariables {
    /// Nothing may be masked with the result before [`first_read`](Self::first_read).
    pub(crate) async fn read(all: &BTreeSet<EnvFiles>) -> Self {
        let asked: Vec<_> = lists(all).into_iter().map(|it| (it.ask(), it)).collect();
        let mut found = Vec::new();
        for (number, list) in asked {
            list.answered(number).await;
            found.push((list.variables(), list));
        }
        Self(found)
    }

    /// As [`read`](Self::read), on this thread and however long it takes.
    pub(crate) fn read_here(all: &BTreeSet<EnvFiles>) -> Self {
        Self(lists(all).into_iter().map(|it| (it.load(), it)).collect())
    }

    /// Waits for the files that are slow, and of which nothing is known yet.
    pub(crate) async fn first_read(&self) {
        for (_, list) in &self.0 {
            list.first_read().await;
        }
    }

    /// Each name with its value, including those of a read that came back late.
    pub(super) fn entries(&self) -> Vec<(String, String)> {
        let mut entries = Vec::new();
        for (found, list) in &self.0 {
            let later = Some(list.variables()).filter(|it| !Arc::ptr_eq(it, found));
            let all = found.all().chain(later.iter().flat_map(|it| it.all()));
            entries.extend(all.map(|(name, value)| (name.clone(), value.clone())));
        }
        entries
    }
}

fn lists(all: &BTreeSet<EnvFiles>) -> Vec<Arc<List>> {
    let mut lists = LISTS.lock();
    // The files of a notifier that has gone are forgotten once nothing reads or masks them.
    lists.retain(|files, it| all.contains(files) || Arc::strong_count(it) > 1);
    let each = all.iter().filter(|files| !files.is_empty());
    each.map(|files| {
        lists
            .entry(files.clone())
            .or_insert_with(|| List::new(files))
            .clone()
    })
    .collect()
}
