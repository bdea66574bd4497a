//! Jobs as TOML that a person can go on editing: one table a job, and inline tables within it.

use serde_json::{Map, Value};
use toml_writer::{ToTomlKey, ToTomlValue, TomlStringBuilder};

use super::factor::{Factored, factor};

pub(super) fn jobs_file(notifiers: &Map<String, Value>, jobs: &Map<String, Value>) -> String {
    let section = |heading: String, table: &Value| {
        let entries = table.as_object().into_iter().flatten();
        let lines: String = entries.map(|each| entry(each) + "\n").collect();
        format!("[{heading}]\n{lines}")
    };
    let named = |kind: &str, tables: &Map<String, Value>| {
        let each =
            |(name, table): (&String, _)| section(format!("{kind}.{}", name.to_toml_key()), table);
        Vec::from_iter(tables.iter().map(each))
    };
    let Factored {
        defaults,
        templates,
        jobs,
    } = factor(jobs);
    let defaults = (!defaults.is_empty()).then(|| section("defaults".into(), &defaults.into()));
    let sections = [
        named("notifiers", notifiers),
        Vec::from_iter(defaults),
        named("templates", &templates),
        named("jobs", &jobs),
    ];
    sections.concat().join("\n")
}

pub(crate) fn entry((key, given): (&String, &Value)) -> String {
    // Between single quotes a schedule can be pasted into a shell as it is.
    let schedule = given.as_str().filter(|_| key == "schedule");
    let literal = schedule.and_then(|text| TomlStringBuilder::new(text).as_literal());
    let text = literal.map_or_else(|| value(given), |literal| literal.to_toml_value());
    format!("{} = {text}", key.to_toml_key())
}

fn value(given: &Value) -> String {
    match given {
        Value::String(text) => text.to_toml_value(),
        Value::Array(items) => format!(
            "[{}]",
            items.iter().map(value).collect::<Vec<_>>().join(", ")
        ),
        Value::Object(table) => format!(
            "{{ {} }}",
            table.iter().map(entry).collect::<Vec<_>>().join(", ")
        ),
        // JSON and TOML spell numbers and booleans alike, and a valid job holds no null.
        scalar => scalar.to_string(),
    }
}
