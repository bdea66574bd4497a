//! The notifiers of all the files, and the names that refer to them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde_json::Value;
use tocsin_engine::{JobName, Notifier};

use super::FileSpec;
use crate::Segment;
use crate::fault::Faults;
use crate::shape::did_you_mean;

#[derive(Default)]
pub(super) struct Notifiers {
    /// Each with the name of its file; `None` where it is faulty.
    defined: BTreeMap<String, (Option<Notifier>, String)>,
    /// The top-level `notify`, with the name of its file.
    default: Option<(BTreeSet<String>, String)>,
}

impl Notifiers {
    /// Takes what one file defines.
    pub(super) fn add(
        &mut self,
        spec: &FileSpec,
        file: &str,
        base_dir: &Path,
        faults: &mut Faults,
    ) {
        for (name, table) in spec.notifiers.get().into_iter().flatten() {
            faults.at("notifiers", |faults| {
                if name.parse::<JobName>().is_err() {
                    let message = "a notifier's name has 1 to 128 letters, digits, `_`, `-` or `.`, and does not start with `-` or `.`";
                    faults.error_at(name, message).blame_key();
                }
                let notifier = faults.at(name, |faults| table.get()?.resolve(base_dir, faults));
                if let Some((_, other)) = self.defined.insert(name.clone(), (notifier, file.into())) {
                    faults.error_at(name, format!("notifier `{name}` is also defined in `{other}`")).blame_key();
                }
            });
        }
        if let Some(names) = spec.notify.get() {
            let names: BTreeSet<String> = names.iter().map(|name| name.0.clone()).collect();
            let (first, other) = self
                .default
                .get_or_insert_with(|| (names.clone(), file.into()));
            if *first != names {
                faults
                    .error_at(
                        "notify",
                        format!("`{other}` has a different top-level `notify`"),
                    )
                    .help("it is the default of the whole server; give single jobs their own");
            }
        }
    }

    /// Reports each name in a table's `notify` that no file defines.
    pub(super) fn check(&self, table: &Value, with_help: bool, faults: &mut Faults) {
        let names = table["notify"].as_array().into_iter().flatten().enumerate();
        for (index, name) in names.filter_map(|(index, name)| Some((index, name.as_str()?))) {
            if !self.defined.contains_key(name) {
                let fault = faults.error_at("notify", format!("unknown notifier `{name}`"));
                fault.path.push(Segment::Index(index));
                if with_help {
                    let near = did_you_mean(name, self.defined.keys().map(String::as_str));
                    fault.help(
                        near.unwrap_or_else(|| format!("define it under `[notifiers.{name}]`")),
                    );
                }
            }
        }
    }

    /// The notifiers, and the names of the default ones.
    pub(super) fn finish(self) -> (BTreeMap<String, Notifier>, BTreeSet<String>) {
        let sound = self
            .defined
            .into_iter()
            .filter_map(|(name, (notifier, _))| Some((name, notifier?)));
        (sound.collect(), self.default.unwrap_or_default().0)
    }
}
