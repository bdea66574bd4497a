//! Moving what imported jobs have in common into `[defaults]` and templates. No job's meaning changes.

use std::collections::HashMap;

use serde_json::{Map, Value};

use super::write::entry;
use crate::jobs_file::inheritance::{MERGED, OF_OCCURRENCES};

/// What a job is, when it runs and what it does stay where a reader looks for them.
const OWN: [&str; 13] = [
    "command",
    "description",
    "enabled",
    "exit_codes",
    "handler",
    "http",
    "javascript",
    "noop",
    "schedule",
    "source",
    "stdin",
    "steps",
    "watch",
];

/// About what a heading or an `extends` costs.
const LINE_BYTES: usize = 40;

type Table = Map<String, Value>;

#[derive(Default)]
pub(super) struct Factored {
    pub(super) defaults: Table,
    pub(super) templates: Table,
    pub(super) jobs: Table,
}

pub(super) fn factor(jobs: &Table) -> Factored {
    let tables = jobs.values().filter_map(Value::as_object);
    let (mut own, mut shared): (Vec<Table>, Vec<Table>) = tables.map(split).unzip();
    let defaults = take_common(&mut shared.iter_mut().collect::<Vec<_>>());
    let texts = Vec::from_iter(
        shared
            .iter()
            .map(|it| it.iter().map(entry).collect::<String>()),
    );
    let mut groups: HashMap<&str, (&String, usize)> = HashMap::new();
    for (name, text) in jobs.keys().zip(&texts) {
        groups.entry(text).or_insert((name, 0)).1 += 1;
    }
    let mut factored = Factored {
        defaults,
        ..Factored::default()
    };
    for (index, (name, whole)) in jobs.iter().enumerate() {
        let (mut table, rest) = (
            std::mem::take(&mut own[index]),
            std::mem::take(&mut shared[index]),
        );
        let (first, count) = groups[texts[index].as_str()];
        let is_shorter = (count - 1) * texts[index].len() > (count + 1) * LINE_BYTES;
        let mut written = Table::new();
        if is_shorter && (count - 1) * rest.len() > count {
            // Jobs' names are unique in a folder, so the templates of two imports do not clash.
            let template = format!("like-{first}");
            factored.templates.entry(&template).or_insert(rest.into());
            written.insert("extends".into(), template.into());
        } else {
            table.extend(rest);
        }
        let order = whole.as_object().into_iter().flat_map(Map::keys);
        written.extend(order.filter_map(|key| table.remove_entry(key)));
        factored.jobs.insert(name.clone(), written.into());
    }
    factored
}

/// The keys that a job must have itself, and those that it can inherit.
fn split(job: &Table) -> (Table, Table) {
    let is_own = |(key, _): &(String, Value)| {
        OWN.contains(&key.as_str())
            || (!job.contains_key("schedule") && OF_OCCURRENCES.contains(&key.as_str()))
    };
    job.clone().into_iter().partition(is_own)
}

/// Takes out of `tables` the usual value of each key that they all have, so that none needs `unset`.
fn take_common(tables: &mut [&mut Table]) -> Table {
    let mut common = Table::new();
    let keys = Vec::from_iter(tables.first().into_iter().flat_map(|it| it.keys().cloned()));
    for key in keys {
        if !tables.iter().all(|it| it.contains_key(&key)) {
            continue;
        }
        let usual = match MERGED.contains(&key.as_str()) && tables[0][&key].is_object() {
            true => take_common_names(tables, &key),
            false => take_usual(tables, &key),
        };
        common.extend(usual.map(|value| (key, value)));
    }
    common
}

fn take_common_names(tables: &mut [&mut Table], key: &str) -> Option<Value> {
    let inner = tables.iter_mut().map(|it| it.get_mut(key)?.as_object_mut());
    let common = take_common(&mut inner.collect::<Option<Vec<_>>>()?);
    for table in tables.iter_mut().filter(|_| !common.is_empty()) {
        table.retain(|name, it| name != key || it.as_object().is_some_and(|it| !it.is_empty()));
    }
    (!common.is_empty()).then(|| common.into())
}

/// The value that most of them have, if more than half do. The others override it.
fn take_usual(tables: &mut [&mut Table], key: &str) -> Option<Value> {
    let mut counts: HashMap<&Value, usize> = HashMap::new();
    for table in tables.iter() {
        *counts.entry(&table[key]).or_default() += 1;
    }
    let is_usual = |&(_, count): &(&Value, usize)| count > 1 && count * 2 > tables.len();
    let usual = counts.into_iter().find(is_usual)?.0.clone();
    for table in tables.iter_mut().filter(|it| it[key] == usual) {
        table.shift_remove(key);
    }
    Some(usual)
}
