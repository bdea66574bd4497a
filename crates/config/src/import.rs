//! Other schedulers' files in, a jobs file out.
//!
//! Each format's reader fills in a [`Draft`] for each entry, and hands it to a [`Reader`], which
//! names it, checks it as `tocsin check --jobs` would, and keeps the notes.

mod bytes;
mod cassiopeia;
mod cleo;
mod crontab;
mod draft;
mod factor;
mod names;
mod notifiers;
mod oddjob;
mod systemd;
pub(crate) mod write;

use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::{Map, Value};
use tocsin_schedule::Parser;

use self::draft::{Draft, Notes};
use self::names::Names;
use self::notifiers::Notifiers;
use crate::{Diagnostic, Host, JobContext, Severity, Source, resolve_job};

/// A kind of file that can be imported.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ImportFormat {
    /// A Cassiopeia manifest.
    Cassiopeia,
    /// A crontab.
    Crontab,
    /// An Oddjob document.
    Oddjob,
    /// A saved listing of Cleo's `/api/actions`.
    Cleo,
    /// A systemd timer, or a service that one of [`ImportOptions::files`] starts.
    Systemd,
}

impl ImportFormat {
    /// The file to read for `path`. An instance of a systemd template may have none of its own.
    pub fn file(self, path: &Path) -> PathBuf {
        match self {
            Self::Systemd => systemd::defining_file(path),
            _ => path.into(),
        }
    }
}

/// What the imported files leave unsaid.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ImportOptions {
    /// The zone of the host that the files come from.
    pub zone: TimeZone,
    /// Whether `zone` is written into the jobs that name none. Otherwise they take their server's.
    pub writes_zone: bool,
    /// A shell line for the jobs that have no action that Tocsin can run.
    pub command: Option<String>,
    /// The time against which schedules are checked.
    pub now: Timestamp,
    /// All the files of the import, among which a systemd timer looks for its service.
    pub files: Vec<PathBuf>,
    /// Whether a crontab has a user column.
    pub system: bool,
    /// Where the home folders of a crontab's users are looked up.
    pub host: Option<&'static dyn Host>,
}

impl ImportOptions {
    /// Options that supply no command, and write no zone.
    pub fn new(zone: TimeZone, now: Timestamp) -> Self {
        Self {
            zone,
            writes_zone: false,
            command: None,
            system: false,
            host: None,
            now,
            files: Vec::new(),
        }
    }
}

/// The jobs of some files, each of them valid, and all that could not be carried over.
#[derive(Debug)]
pub struct Import {
    options: ImportOptions,
    names: Names,
    jobs: Map<String, Value>,
    notifiers: Notifiers,
    listing: Option<cleo::Listing>,
    spans: HashMap<String, Range<usize>>,
    notes: Vec<Diagnostic>,
}

impl Import {
    /// An import with no files yet.
    pub fn new(options: ImportOptions) -> Self {
        Self {
            options,
            names: Names::default(),
            jobs: Map::new(),
            notifiers: Notifiers::default(),
            listing: None,
            spans: HashMap::new(),
            notes: Vec::new(),
        }
    }

    /// Looks over all the files before any is added: the pages of a Cleo listing are one listing.
    pub fn survey<'a>(
        &mut self,
        format: ImportFormat,
        sources: impl IntoIterator<Item = &'a Source>,
    ) {
        if format == ImportFormat::Cleo {
            self.listing = Some(cleo::Listing::of(sources));
        }
    }

    /// Adds the jobs of `source`, which was read from `path` if it is a file.
    ///
    /// # Errors
    /// If the file as a whole is malformed. A faulty entry is only one of the [`notes`](Self::notes).
    pub fn add(
        &mut self,
        format: ImportFormat,
        source: &Source,
        path: Option<&Path>,
    ) -> Result<(), Diagnostic> {
        let mut reader = Reader {
            source,
            path,
            options: &self.options,
            names: &mut self.names,
            jobs: &mut self.jobs,
            notifiers: &mut self.notifiers,
            spans: &mut self.spans,
            notes: Notes::default(),
        };
        match format {
            ImportFormat::Cassiopeia => cassiopeia::read(&mut reader),
            ImportFormat::Crontab => crontab::read(&mut reader),
            ImportFormat::Oddjob => oddjob::read(&mut reader),
            ImportFormat::Cleo => match &mut self.listing {
                Some(listing) => cleo::read(&mut reader, listing),
                None => cleo::read(&mut reader, &mut cleo::Listing::of([source])),
            },
            ImportFormat::Systemd => systemd::read(&mut reader).map(|it| self.notes.extend(it)),
        }?;
        self.notes.extend(reader.notes.located(source));
        Ok(())
    }

    /// Each job's table by its name, in the order of the files.
    pub fn jobs(&self) -> &Map<String, Value> {
        &self.jobs
    }

    /// The table of each notifier that the jobs name, by its name.
    pub fn notifiers(&self) -> &Map<String, Value> {
        &self.notifiers.tables
    }

    /// Where a job's entry stands in its file.
    pub(crate) fn span_of(&self, name: &str) -> Range<usize> {
        self.spans.get(name).cloned().unwrap_or_default()
    }

    /// Errors for the entries that were left out, and warnings for what else was not carried over.
    pub fn notes(&self) -> &[Diagnostic] {
        &self.notes
    }

    /// Whether every entry became a job.
    pub fn is_complete(&self) -> bool {
        self.notes
            .iter()
            .all(|note| note.severity() != Severity::Error)
    }

    /// The jobs file, in which what jobs have in common is written once.
    pub fn to_toml(&self) -> String {
        write::jobs_file(self.notifiers(), &self.jobs)
    }
}

/// One file on its way into an [`Import`].
struct Reader<'a> {
    source: &'a Source,
    path: Option<&'a Path>,
    options: &'a ImportOptions,
    names: &'a mut Names,
    jobs: &'a mut Map<String, Value>,
    notifiers: &'a mut Notifiers,
    spans: &'a mut HashMap<String, Range<usize>>,
    notes: Notes,
}

impl Reader<'_> {
    /// Reads schedules as the old host did.
    fn parser(&self) -> Parser {
        Parser::new().host_zone(self.options.zone.clone())
    }

    /// The zone to write into a job that names none.
    fn stated_zone(&self) -> Option<&TimeZone> {
        self.options.writes_zone.then_some(&self.options.zone)
    }

    /// The file's name without its extension, for entries that have no name.
    fn stem(&self) -> String {
        let stem = self.path.and_then(Path::file_stem).unwrap_or_default();
        stem.to_string_lossy().into_owned()
    }

    /// Begins the job of the entry at `span`. Its name stays taken even if the entry is left out,
    /// so that mending it renames no other.
    fn draft(&mut self, title: &str, span: Range<usize>) -> Draft {
        let (name, is_repeat) = self.names.claim(title);
        if is_repeat {
            let message = format!("the name `{title}` is taken, so this job is `{name}`");
            self.notes.add(Diagnostic::warning(message), span.clone());
        }
        Draft::new(name, span)
    }

    /// Adds the job if it is valid, and otherwise says why it is not.
    fn finish(&mut self, mut draft: Draft) {
        let context = JobContext {
            name: draft.name.to_string(),
            base_dir: "/".into(),
            host_zone: self.options.zone.clone(),
            zone: None,
            now: self.options.now,
            refuse_past: false,
        };
        let table = draft.take_table();
        if let Err(error) = bytes::check(self.source, &table, draft.span.clone()) {
            let message = format!("`{}` is left out: {}", draft.name, error.message());
            let note = Diagnostic::new(Severity::Error, message, error.help());
            return self.notes.add(note, error.span().unwrap_or_default());
        }
        match resolve_job(table, &context) {
            Ok(resolved) => {
                for fault in resolved.warnings {
                    draft.report(Severity::Warning, fault);
                }
                self.spans.insert(draft.name.clone(), draft.span.clone());
                self.jobs.insert(draft.name.clone(), resolved.spec);
            }
            Err(faults) => {
                // Advice on a job that is left out would only distract.
                draft.notes = Notes::default();
                for fault in faults {
                    draft.report(Severity::Error, fault);
                }
            }
        }
        self.notes.append(draft.notes);
    }
}
