//! A unit file with its drop-ins. Readers take the settings that they carry over, so whatever is
//! left at the end is known to be lost.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::{fs, mem};

use super::losses;
use super::name::UnitName;
use crate::import::draft::{Draft, Notes};
use crate::{Diagnostic, Source};

/// One `Key=value`, with its continuation lines joined.
pub(super) struct Setting {
    pub(super) section: String,
    pub(super) key: String,
    pub(super) value: String,
    file: usize,
    span: Range<usize>,
}

pub(super) struct Unit {
    pub(super) name: UnitName,
    files: Vec<(Source, Notes)>,
    /// The sections of the unit's own file.
    headers: Vec<(String, Range<usize>)>,
    settings: Vec<Setting>,
    has_bad_line: bool,
}

impl Unit {
    /// Reads `source`, and the drop-ins beside its `path` and beside the other files `given`.
    pub(super) fn read(
        source: Source,
        name: UnitName,
        path: Option<&Path>,
        given: &[PathBuf],
    ) -> Result<Self, Diagnostic> {
        let drop_ins = drop_ins(&name, given.iter().map(PathBuf::as_path).chain(path));
        let mut unit = Self {
            name,
            files: Vec::new(),
            headers: Vec::new(),
            settings: Vec::new(),
            has_bad_line: false,
        };
        unit.add(source);
        for path in drop_ins {
            unit.add(Source::read(path)?);
        }
        Ok(unit)
    }

    fn add(&mut self, source: Source) {
        let (file, mut notes) = (self.files.len(), Notes::default());
        let mut section = None;
        for (line, span) in logical_lines(&source.text) {
            let header = line.strip_prefix('[').and_then(|it| it.strip_suffix(']'));
            let pair = line.split_once('=').filter(|(key, _)| !key.is_empty());
            let message = match (header, pair, &section) {
                (Some(name), ..) => {
                    section = Some(name.to_owned());
                    self.headers
                        .extend((file == 0).then(|| (name.into(), span)));
                    continue;
                }
                (_, Some((key, value)), Some(section)) => {
                    self.settings.push(Setting {
                        section: section.clone(),
                        key: key.trim().into(),
                        value: value.trim().into(),
                        file,
                        span,
                    });
                    continue;
                }
                (_, Some(_), None) => "expected a `[Section]` before the first setting",
                (_, None, _) => "expected `Key=value`, a `[Section]` or a comment",
            };
            self.has_bad_line = true;
            notes.add(
                Diagnostic::error(format!("this line is left out: {message}")),
                span,
            );
        }
        self.files.push((source, notes));
    }

    pub(super) fn header(&self, section: &str) -> Option<Range<usize>> {
        let found = self.headers.iter().find(|(name, _)| name == section);
        found.map(|(_, span)| span.clone())
    }

    pub(super) fn has_bad_line(&self) -> bool {
        self.has_bad_line
    }

    /// Takes the settings that make up one list. An empty value drops all that came before it.
    pub(super) fn list(&mut self, section: &str, keys: &[&str]) -> Vec<Setting> {
        let is_wanted = |it: &mut Setting| it.section == section && keys.contains(&&*it.key);
        let mut taken: Vec<_> = self.settings.extract_if(.., is_wanted).collect();
        let reset = taken.iter().rposition(|setting| setting.value.is_empty());
        taken.split_off(reset.map_or(0, |index| index + 1))
    }

    /// Takes a setting whose last value counts.
    pub(super) fn last(&mut self, section: &str, key: &str) -> Option<Setting> {
        self.list(section, &[key]).pop()
    }

    /// The value that `parse` makes of a setting, or else an error on its line.
    pub(super) fn parse<T>(
        &mut self,
        setting: &Setting,
        parse: impl FnOnce(&str) -> Result<T, String>,
    ) -> Option<T> {
        let parsed = parse(&setting.value);
        parsed
            .map_err(|reason| self.refuse(setting, &reason, None))
            .ok()
    }

    pub(super) fn refuse(&mut self, setting: &Setting, reason: &str, help: Option<&str>) {
        self.has_bad_line = true;
        let message = format!("this `{}=` is left out: {reason}", setting.key);
        self.note(
            setting,
            Diagnostic::new(crate::Severity::Error, message, help),
        );
    }

    /// Warns that the setting `predicate`.
    pub(super) fn warn(&mut self, setting: &Setting, predicate: &str, help: &str) {
        let message = format!("`{}=` {predicate}", setting.key);
        self.note(setting, Diagnostic::warning(message).with_help(help));
    }

    fn note(&mut self, setting: &Setting, note: Diagnostic) {
        self.files[setting.file].1.add(note, setting.span.clone());
    }

    /// Replaces the specifiers in `text`, a part of `setting`. If one stays, the job must not run.
    pub(super) fn expand(&mut self, setting: &Setting, text: &str, draft: &mut Draft) -> String {
        let (expanded, unknown) = self.name.expand(text);
        if let Some(letter) = unknown {
            draft.set("enabled", false);
            let help = if self.name.is_template() {
                let timer = self.name.with_instance("NAME");
                format!(
                    "this is a template: import `{}.timer` for an instance",
                    timer.stem()
                )
            } else {
                "write its value into the job, and enable it".into()
            };
            let name = &draft.name;
            let predicate =
                format!("uses `%{letter}`, which has no value here, so `{name}` is disabled");
            self.warn(setting, &predicate, &help);
        }
        expanded
    }

    /// All notes, with one for each setting that nobody took.
    pub(super) fn into_notes(mut self, job: &str) -> Vec<Diagnostic> {
        for setting in mem::take(&mut self.settings) {
            if let Some((predicate, help)) = losses::explain(&setting, job) {
                self.warn(&setting, &predicate, help);
            }
        }
        let mut located = Vec::new();
        for (source, notes) in self.files {
            located.extend(notes.located(&source));
        }
        located
    }
}

/// The `NAME.d/*.conf` files beside any of `neighbours`, in the order of their names.
fn drop_ins<'a>(name: &UnitName, neighbours: impl Iterator<Item = &'a Path>) -> Vec<PathBuf> {
    let mut folders: Vec<_> = neighbours.filter_map(Path::parent).collect();
    folders.dedup();
    let mut found = BTreeMap::new();
    for name in name.template().iter().chain([name]) {
        let listings = (folders.iter()).flat_map(|it| fs::read_dir(it.join(format!("{name}.d"))));
        for entry in listings.flatten().flatten() {
            if entry.path().extension().is_some_and(|it| it == "conf") {
                found.insert(entry.file_name(), entry.path());
            }
        }
    }
    found.into_values().collect()
}

/// Without comments, which may also stand between continued lines.
fn logical_lines(text: &str) -> Vec<(String, Range<usize>)> {
    let mut lines: Vec<(String, Range<usize>)> = Vec::new();
    let (mut offset, mut continues) = (0, false);
    // As in systemd, a carriage return ends a line by itself too.
    for raw in text.split_inclusive(['\r', '\n']) {
        let start = offset;
        offset += raw.len();
        if raw == "\n" && text[..start].ends_with('\r') {
            continue;
        }
        let line = raw.trim_end_matches(['\r', '\n']);
        if line.trim_start().starts_with(['#', ';']) {
            continue;
        }
        if !continues {
            lines.push((String::new(), start..start));
        }
        continues = line.bytes().rev().take_while(|byte| *byte == b'\\').count() % 2 == 1;
        if let Some((joined, span)) = lines.last_mut() {
            joined.push_str(&line[..line.len() - usize::from(continues)]);
            joined.push(' ');
            span.end = start + line.len();
        }
    }
    let trimmed = (lines.into_iter()).map(|(line, span)| (line.trim().to_owned(), span));
    trimmed.filter(|(line, _)| !line.is_empty()).collect()
}
