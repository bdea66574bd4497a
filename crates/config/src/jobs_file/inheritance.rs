//! Filling in a job's table from its templates and its file's `[defaults]`.

use std::collections::HashSet;
use std::sync::LazyLock;

use serde_json::{Map, Value, json};

use crate::fault::Faults;
use crate::job::Text;
use crate::shape::{Field, Shape, did_you_mean, expected};
use crate::{ACTIONS, Fault, Segment, job_schema};

/// These merge by name. Any other key is taken whole.
pub(crate) const MERGED: [&str; 2] = ["env", "params"];

/// A job without occurrences accepts most of these, to no effect.
pub(crate) const OF_OCCURRENCES: [&str; 10] = [
    "catch_up",
    "catch_up_limit",
    "catch_up_window",
    "dialect",
    "first_run",
    "jitter",
    "poll_interval",
    "repeat",
    "start",
    "until",
];

static JOB_KEYS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let schema = job_schema();
    let keys = schema["properties"].as_object().into_iter();
    keys.flat_map(Map::keys).cloned().collect()
});

/// What a job or a template says about inheriting.
#[derive(Default)]
pub(super) struct Directions {
    pub(super) extends: Option<String>,
    /// Keys, and names such as `env.PATH`.
    unset: Vec<String>,
}

impl Directions {
    /// Takes them out of a table.
    pub(super) fn take(table: &mut Value, faults: &mut Faults) -> Self {
        let Some(table) = table.as_object_mut() else {
            return Self::default();
        };
        let extends = Field::<Text>::read(table, "extends", faults);
        let unset = Field::<Vec<Unset>>::read(table, "unset", faults);
        table.shift_remove("extends");
        table.shift_remove("unset");
        Self {
            extends: extends.get().map(|name| name.0.clone()),
            unset: unset
                .get()
                .into_iter()
                .flatten()
                .map(|it| it.0.clone())
                .collect(),
        }
    }

    /// Adds their keys to the schema of a job.
    pub(super) fn describe(schema: &mut Value) {
        for (key, mut shape, description) in [
            (
                "extends",
                Text::schema(),
                "The template whose keys it takes, from any file of the folder.",
            ),
            (
                "unset",
                Vec::<Unset>::schema(),
                "The keys that it does not inherit, such as `retry` or `env.PATH`.",
            ),
        ] {
            shape["description"] = description.into();
            schema["properties"][key] = shape;
        }
    }
}

struct Unset(String);

impl Shape for Unset {
    fn read(value: &Value, faults: &mut Faults) -> Option<Self> {
        let Text(text) = Text::read(value, faults)?;
        let key = text.split('.').next().unwrap_or_default();
        if !JOB_KEYS.iter().any(|known| known == key) {
            let near = did_you_mean(key, JOB_KEYS.iter().map(String::as_str));
            faults.error(format!("a job has no key `{key}`")).help = near;
            return None;
        }
        if key != text && !MERGED.contains(&key) {
            return expected("a whole key, or a name in `env` or `params`", value, faults);
        }
        Some(Self(text))
    }

    fn schema() -> Value {
        Text::schema()
    }
}

/// A template, or a file's `[defaults]`.
pub(super) struct Layer {
    /// The index of its file.
    pub(super) file: usize,
    /// The way to it from the top of that file.
    pub(super) path: Vec<Segment>,
    pub(super) table: Map<String, Value>,
    pub(super) directions: Directions,
    /// Its size as JSON.
    pub(super) bytes: usize,
}

/// The schema of `[defaults]` or a template: that of a job, without some keys.
pub(super) fn layer_schema(without: &[&str]) -> Value {
    json!({
        "allOf": [{ "$ref": "#/properties/jobs/additionalProperties" }],
        "propertyNames": { "not": { "enum": without } },
    })
}

/// One job's table, with what it inherits.
pub(super) struct Merged<'l> {
    pub(super) table: Value,
    /// Each inherited key, with its name if the key merges, and where it comes from.
    origins: Vec<(&'l str, Option<&'l str>, &'l Layer)>,
    /// The keys of which the job has written nothing.
    foreign: Vec<&'l str>,
}

fn has_action(table: &Map<String, Value>) -> bool {
    (ACTIONS.iter()).any(|&key| table.get(key).is_some_and(|it| *it != false))
}

impl<'l> Merged<'l> {
    /// `layers` are in order, the nearest first.
    pub(super) fn new(
        mut own: Value,
        directions: &Directions,
        layers: &[&'l Layer],
        faults: &mut Faults,
    ) -> Self {
        let (mut origins, mut foreign) = (Vec::new(), Vec::new());
        let mut unset: HashSet<&str> = directions.unset.iter().map(String::as_str).collect();
        for &layer in layers {
            let Some(table) = own.as_object_mut() else {
                break;
            };
            let hides_actions = has_action(table);
            for (key, value) in layer
                .table
                .iter()
                .filter(|(key, _)| !unset.contains(key.as_str()))
            {
                let names = value.as_object().filter(|_| MERGED.contains(&key.as_str()));
                let is_new = !table.contains_key(key);
                match names {
                    Some(names) => {
                        let is_wanted =
                            |name: &String| !unset.contains(format!("{key}.{name}").as_str());
                        for (name, value) in names.iter().filter(|(name, _)| is_wanted(name)) {
                            if let Value::Object(own) =
                                table.entry(key).or_insert(Map::new().into())
                                && !own.contains_key(name)
                            {
                                own.insert(name.clone(), value.clone());
                                origins.push((key.as_str(), Some(name.as_str()), layer));
                            }
                        }
                    }
                    None if !is_new || (hides_actions && ACTIONS.contains(&key.as_str())) => {}
                    None => {
                        table.insert(key.clone(), value.clone());
                        origins.push((key.as_str(), None, layer));
                    }
                }
                foreign.extend((is_new && table.contains_key(key)).then_some(key.as_str()));
            }
            unset.extend(layer.directions.unset.iter().map(String::as_str));
        }
        warn_of_idle_unsets(directions, layers, faults);
        let mut merged = Self {
            table: own,
            origins,
            foreign,
        };
        merged.leave_out_idle();
        merged
    }

    /// Drops the inherited keys for which `faults` say that the job has no use. Returns whether there were any.
    pub(super) fn leave_out_inapplicable(&mut self, faults: &Faults) -> bool {
        let is_about = |fault: &Fault, key: &str| {
            fault.is_inapplicable
                && matches!(&fault.path[..], [Segment::Key(it)] | [Segment::Key(it), Segment::Index(_)] if it == key)
        };
        let has_left_out = self.leave_out(|key| {
            (faults.errors.iter().chain(&faults.warnings)).any(|it| is_about(it, key))
        });
        self.leave_out_idle() || has_left_out
    }

    fn leave_out_idle(&mut self) -> bool {
        let has_occurrences = !(self.table["schedule"].is_null() && self.table["after"].is_null());
        self.leave_out(|key| !has_occurrences && OF_OCCURRENCES.contains(&key))
    }

    fn leave_out(&mut self, is_useless: impl Fn(&str) -> bool) -> bool {
        let useless = Vec::from_iter(self.foreign.extract_if(.., |key| is_useless(key)));
        if let Some(table) = self.table.as_object_mut() {
            table.retain(|key, _| !useless.contains(&key.as_str()));
        }
        !useless.is_empty()
    }

    /// Where the value at fault was written, unless that is in the job.
    pub(super) fn origin_of(&self, fault: &Fault) -> Option<&'l Layer> {
        let key_at = |index: usize| match fault.path.get(index)? {
            Segment::Key(key) => Some(key.as_str()),
            Segment::Index(_) => None,
        };
        let (key, name) = (key_at(0)?, key_at(1));
        let is_whole = name.is_none() && self.foreign.contains(&key);
        let mut origins = self.origins.iter();
        let found = origins.find(|it| it.0 == key && (is_whole || it.1.is_none() || it.1 == name));
        found.map(|it| it.2)
    }
}

fn warn_of_idle_unsets(directions: &Directions, layers: &[&Layer], faults: &mut Faults) {
    for (index, text) in directions.unset.iter().enumerate() {
        let is_in = |layer: &&Layer| match text.split_once('.') {
            Some((key, name)) => layer
                .table
                .get(key)
                .is_some_and(|it| it.get(name).is_some()),
            None => layer.table.contains_key(text),
        };
        if !layers.iter().any(is_in) {
            let fault = faults.warning_at("unset", format!("the job inherits no `{text}`"));
            fault.path.push(Segment::Index(index));
        }
    }
}
