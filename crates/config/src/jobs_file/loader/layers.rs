//! The templates and `[defaults]` of a folder, and reporting their faults where they were written.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::Value;

use super::{File, Loader};
use crate::fault::Faults;
use crate::job::{Name, check_keys};
use crate::jobs_file::inheritance::{Directions, Layer, Merged};
use crate::jobs_file::tree;
use crate::shape::did_you_mean;
use crate::{Fault, MAX_FILE_BYTES, Segment, Severity};

/// Templates that extend each other.
const MAX_CHAIN: usize = 8;

#[derive(Default)]
pub(super) struct Layers {
    /// By the index of the file.
    defaults: HashMap<usize, Layer>,
    templates: BTreeMap<String, Layer>,
}

/// What a load keeps about its layers while it reads the jobs.
#[derive(Default)]
pub(super) struct Inherited {
    /// Each fault that has been reported, by its file, its pointer and its message.
    reported: HashSet<(usize, String, String)>,
    /// Each job gets a copy, so a small file could otherwise fill the memory.
    bytes: u64,
}

impl Layers {
    /// Where a job of the file at index `file` has `key` from, if its own `table` lacks that.
    pub(super) fn source_of(&self, key: &str, table: &Value, file: usize) -> Option<&Layer> {
        let chain = self.chain(table["extends"].as_str()).ok()?;
        let mut layers = chain.into_iter().chain(self.defaults.get(&file));
        layers.find(|layer| table.get(key).is_none() && layer.table.contains_key(key))
    }

    /// The templates that `extends` leads to, the nearest first. `Err` has the reason why they do not end.
    fn chain<'l>(&'l self, extends: Option<&str>) -> Result<Vec<&'l Layer>, Break> {
        let (mut chain, mut next) = (Vec::<&Layer>::new(), extends);
        while let Some(name) = next {
            let template = self
                .templates
                .get(name)
                .ok_or(Break::Unknown(chain.len()))?;
            if chain.iter().any(|&it| std::ptr::eq(it, template)) {
                return Err(Break::Loop);
            } else if chain.len() == MAX_CHAIN {
                return Err(Break::TooLong);
            }
            chain.push(template);
            next = template.directions.extends.as_deref();
        }
        Ok(chain)
    }
}

enum Break {
    /// After this many templates.
    Unknown(usize),
    Loop,
    TooLong,
}

impl Loader {
    /// Reads and checks the layers of all files, also those that no job uses.
    pub(super) fn read_layers(&mut self, files: &[File]) -> Layers {
        let mut layers = Layers::default();
        for (index, file) in files.iter().enumerate() {
            let Some(mut top) =
                file.with_top(|_, root| tree::to_json(root, &mut Faults::default()))
            else {
                continue;
            };
            if let Some(table) = top.get_mut("defaults").filter(|it| it.is_object()) {
                let layer = self.read_layer(files, index, &["defaults"], table.take());
                layers.defaults.insert(index, layer);
            }
            let templates = top.get_mut("templates").and_then(Value::as_object_mut);
            for (name, table) in templates.into_iter().flatten() {
                let layer = self.read_layer(files, index, &["templates", name], table.take());
                let mut faults = Faults::default();
                match layers.templates.get(name) {
                    Some(other) => {
                        let there = &files[other.file].source.name;
                        let message = format!("template `{name}` is also defined in `{there}`");
                        faults.error(message).blame_key();
                    }
                    None => Name::check_key(name, &mut faults),
                }
                self.report_all_in(files, &layer, faults);
                layers.templates.entry(name.clone()).or_insert(layer);
            }
        }
        for (name, template) in &layers.templates {
            let mut faults = Faults::default();
            match layers.chain(Some(name)) {
                Err(Break::Unknown(1)) => {
                    self.refuse_unknown(&layers, &template.directions, &mut faults)
                }
                Err(Break::Loop) => {
                    _ = faults.error_at(
                        "extends",
                        "this leads to templates that extend each other in a loop",
                    )
                }
                Err(Break::TooLong) => {
                    let message = format!("expected a chain of at most {MAX_CHAIN} templates");
                    faults.error_at("extends", message);
                }
                Ok(_) | Err(Break::Unknown(_)) => {}
            }
            self.report_all_in(files, template, faults);
        }
        layers
    }

    fn read_layer(
        &mut self,
        files: &[File],
        file: usize,
        path: &[&str],
        mut table: Value,
    ) -> Layer {
        let mut faults = Faults::default();
        let directions = match path {
            ["defaults"] => Directions::default(),
            _ => Directions::take(&mut table, &mut faults),
        };
        check_keys(&table, &mut faults);
        let bytes = table.to_string().len();
        let mut table = match table {
            Value::Object(table) => table,
            _ => Default::default(),
        };
        if table.shift_remove("renamed_from").is_some() {
            let message =
                "only one job can have an earlier name, so `renamed_from` cannot be inherited";
            faults.error_at("renamed_from", message).blame_key();
        }
        let layer = Layer {
            path: path.iter().map(|&key| Segment::Key(key.into())).collect(),
            file,
            table,
            directions,
            bytes,
        };
        self.report_all_in(files, &layer, faults);
        layer
    }

    fn refuse_unknown(&self, layers: &Layers, directions: &Directions, faults: &mut Faults) {
        let Some(name) = directions
            .extends
            .as_ref()
            .filter(|_| !self.names_are_incomplete)
        else {
            return;
        };
        let fault = faults.error_at("extends", format!("unknown template `{name}`"));
        // Searching the templates for every job would be quadratic.
        if !self.findings.is_full() {
            let near = did_you_mean(name, layers.templates.keys().map(String::as_str));
            fault.help(near.unwrap_or_else(|| format!("define it under `[templates.{name}]`")));
        }
    }

    /// A job's table with all that it inherits. `None` if that cannot be known, which has been reported.
    pub(super) fn merge<'l>(
        &mut self,
        layers: &'l Layers,
        file: usize,
        mut table: Value,
        faults: &mut Faults,
    ) -> Option<Merged<'l>> {
        let directions = Directions::take(&mut table, faults);
        let chain = layers.chain(directions.extends.as_deref());
        if let Err(Break::Unknown(0)) = chain {
            self.refuse_unknown(layers, &directions, faults);
        }
        let mut chain = chain.ok()?;
        chain.extend(layers.defaults.get(&file));
        let before = self.inherited.bytes;
        self.inherited.bytes += chain.iter().map(|it| it.bytes as u64).sum::<u64>();
        if self.inherited.bytes > MAX_FILE_BYTES {
            if before <= MAX_FILE_BYTES {
                let limit = MAX_FILE_BYTES >> 20;
                let message =
                    format!("what the jobs inherit comes to more than the limit of {limit} MiB");
                faults.error(message).blame_key();
            }
            return None;
        }
        Some(Merged::new(table, &directions, &chain, faults))
    }

    /// Reports those of a job's faults that are about inherited values, and takes them out of `faults`.
    pub(super) fn report_inherited(
        &mut self,
        files: &[File],
        job: &str,
        merged: &Merged<'_>,
        faults: &mut Faults,
    ) {
        for (severity, faults) in [
            (Severity::Error, &mut faults.errors),
            (Severity::Warning, &mut faults.warnings),
        ] {
            faults.retain_mut(|fault| {
                let layer = merged.origin_of(fault);
                if let Some(layer) = layer {
                    let heir = format!("job `{job}` inherits this");
                    fault.help = Some(
                        (fault.help.take()).map_or(heir.clone(), |help| format!("{help} ({heir})")),
                    );
                    self.report_in(files, layer, severity, fault.clone());
                }
                layer.is_none()
            });
        }
    }

    pub(super) fn report_all_in(&mut self, files: &[File], layer: &Layer, faults: Faults) {
        for fault in faults.errors {
            self.report_in(files, layer, Severity::Error, fault);
        }
        for fault in faults.warnings {
            self.report_in(files, layer, Severity::Warning, fault);
        }
    }

    /// Reports a fault of a layer, unless that has been done.
    fn report_in(&mut self, files: &[File], layer: &Layer, severity: Severity, mut fault: Fault) {
        fault.path.splice(..0, layer.path.iter().cloned());
        if !(self.inherited.reported).insert((layer.file, fault.pointer(), fault.message.clone())) {
            return;
        }
        let (file, mut faults) = (&files[layer.file], Faults::default());
        match severity {
            Severity::Error => faults.errors.push(fault),
            Severity::Warning => faults.warnings.push(fault),
        }
        self.findings.add_faults(&file.source, faults, |fault| {
            let span = file.with_top(|text, root| tree::locate(text, 0..0, root, fault));
            file.top.in_file(span.unwrap_or_default())
        });
    }
}
