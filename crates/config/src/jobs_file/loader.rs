//! Reads the files' own keys first, since a job may use another file's pool, and then their jobs.

mod after;
mod crontab;
mod layers;

use std::collections::{BTreeMap, HashMap};
use std::num::NonZeroU32;
use std::ops::Range;
use std::path::{self, Path, PathBuf};

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::Value;
use tocsin_engine::portable::SECRET_STAYS;
use tocsin_engine::{Definition, Job, JobName, Origin};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use self::layers::{Inherited, Layers};
use super::calendars::Calendars;
use super::findings::Findings;
use super::inheritance::Merged;
use super::maintenance::Maintenances;
use super::notifiers::Notifiers;
use super::sections::{Part, Sections};
use super::tree::{self, Node};
use super::{FileSpec, JobsFile, LoadOptions};
use crate::disk::Pipes;
use crate::fault::Faults;
use crate::job::{Name, read_job};
use crate::shape::{Shape, did_you_mean};
use crate::source::Form;
use crate::{Diagnostic, JobContext, Severity, Source};

/// A file whose jobs are still to be read.
pub(super) struct File {
    source: Source,
    context: JobContext,
    top: Part,
    parts: Vec<Part>,
}

impl File {
    fn context_of(&self, job: &str) -> JobContext {
        JobContext {
            name: job.into(),
            ..self.context.clone()
        }
    }

    /// Lends `work` the text and the tree of all but its jobs, if that parses.
    fn with_top<T>(&self, work: impl FnOnce(&str, &Node<'_>) -> T) -> Option<T> {
        let text = self.top.text(&self.source.text);
        let mut top = DeTable::parse(&text).ok()?;
        top.get_mut().remove("jobs");
        let root = Spanned::new(top.span(), DeValue::Table(top.into_inner()));
        Some(work(&text, &root))
    }

    fn inherited(&self) -> String {
        let zone = self.context.zone.as_ref().and_then(TimeZone::iana_name);
        format!(
            "{} {}",
            zone.unwrap_or(super::HOST_ZONE),
            self.context.base_dir.display()
        )
    }
}

struct Pool {
    /// `None` where it is faulty.
    limit: Option<NonZeroU32>,
    file: String,
}

#[derive(Default)]
pub(super) struct Loader {
    options: LoadOptions,
    findings: Findings,
    pools: BTreeMap<String, Pool>,
    notifiers: Notifiers,
    maintenances: Maintenances,
    inherited: Inherited,
    pub(super) calendars: Calendars,
    /// Whether a part that could not be read may hold more pools, notifiers or templates.
    names_are_incomplete: bool,
    /// Whether one may hold more jobs.
    has_unread_jobs: bool,
    jobs: BTreeMap<JobName, Definition>,
}

/// Where each job's name stands.
type Places<'a> = HashMap<JobName, (&'a Source, Range<usize>)>;

impl Loader {
    pub(super) fn new(options: LoadOptions) -> Self {
        Self {
            options,
            ..Self::default()
        }
    }

    pub(super) fn open(
        &mut self,
        path: &Path,
        pipes: Pipes,
        host_zone: &TimeZone,
        now: Timestamp,
    ) -> Option<File> {
        let name = path.display().to_string();
        let opened = Source::read_promptly(path, pipes, |_| {}).and_then(|source| {
            let is_crontab = crontab::is_crontab(path, &source.text);
            // TOML allows no such byte, even in a comment.
            if !is_crontab {
                source.intact(0..source.text.len())?;
            }
            let unplaced = |error| Diagnostic::error(format!("cannot read `{name}`: {error}"));
            Ok((source, is_crontab, path::absolute(path).map_err(unplaced)?))
        });
        let (source, is_crontab, mut base_dir) = match opened {
            Ok(opened) => opened,
            Err(error) => {
                self.findings.add(&name, Severity::Error, || error);
                self.names_are_incomplete = true;
                return None;
            }
        };
        base_dir.pop();
        Some(self.begin(source, is_crontab, base_dir, host_zone, now))
    }

    /// Reads all of a text but its jobs' tables.
    pub(super) fn begin(
        &mut self,
        mut source: Source,
        is_crontab: bool,
        base_dir: PathBuf,
        host_zone: &TimeZone,
        now: Timestamp,
    ) -> File {
        // A shell would take the carriage returns of a multi-line command for part of its words.
        if source.text.contains('\r') {
            source.text = source.text.replace("\r\n", "\n");
        }
        let sections = Sections::of(if is_crontab { "" } else { &source.text });
        let zone = self.read_top(&source, &base_dir, &sections.top, host_zone, now);
        let zone = zone.or_else(|| self.options.is_zone_stated.then(|| host_zone.clone()));
        let context = JobContext {
            name: String::new(),
            base_dir,
            host_zone: host_zone.clone(),
            zone,
            now,
            refuse_past: false,
        };
        let file = File {
            source,
            context,
            top: sections.top,
            parts: sections.jobs,
        };
        if is_crontab {
            self.read_crontab(&file);
        } else if self.options.system {
            let name = &file.source.name;
            self.findings.add(name, Severity::Warning, || {
                Diagnostic::warning(format!("--system is ignored: `{name}` is not a crontab"))
            });
        }
        file
    }

    /// Takes the file's pools and notifiers, and gives its zone.
    fn read_top(
        &mut self,
        source: &Source,
        base_dir: &Path,
        part: &Part,
        host_zone: &TimeZone,
        now: Timestamp,
    ) -> Option<TimeZone> {
        let text = part.text(&source.text);
        let Some(mut root) = self.parse(source, part, &text) else {
            self.names_are_incomplete = true;
            return None;
        };
        if let DeValue::Table(top) = root.get_mut()
            && let Some(DeValue::Table(jobs)) = top.get_mut("jobs").map(Spanned::get_mut)
        {
            jobs.clear();
        }
        let mut faults = Faults::default();
        let spec = FileSpec::read(&tree::to_json(&root, &mut faults), &mut faults)?;
        self.notifiers
            .add(&spec, &source.name, base_dir, &mut faults);
        self.inspect_notifiers(&spec, base_dir, &mut faults);
        (self.maintenances).add(&spec, &source.name, (host_zone, now), &mut faults);
        self.calendars.add(
            &spec,
            (&source.name, base_dir),
            now,
            &mut self.findings,
            &mut faults,
        );
        for (name, limit) in spec.pools.get().into_iter().flatten() {
            faults.at("pools", |faults| Name::check_key(name, faults));
            let limit = limit.value();
            let file = source.name.clone();
            let first = self
                .pools
                .entry(name.clone())
                .or_insert(Pool { limit, file });
            if let (Some(other), Some(limit)) = (first.limit, limit)
                && other != limit
            {
                let message = format!("pool `{name}` has the limit {other} in `{}`", first.file);
                faults.at("pools", |faults| {
                    faults.error_at(name, message);
                });
            }
        }
        self.findings.add_faults(source, faults, |fault| {
            part.in_file(tree::locate(&text, 0..0, &root, fault))
        });
        spec.timezone.value()
    }

    fn parse<'t>(&mut self, source: &Source, part: &Part, text: &'t str) -> Option<Node<'t>> {
        match DeTable::parse(text) {
            Ok(root) => Some(Spanned::new(root.span(), DeValue::Table(root.into_inner()))),
            Err(error) => {
                let span = part.in_file(error.span().unwrap_or_default());
                let message = format!("invalid TOML: {}", error.message());
                self.findings.error(source, span, message);
                None
            }
        }
    }

    pub(super) fn read_jobs(mut self, files: &[File]) -> Result<JobsFile, Vec<Diagnostic>> {
        let mut places = Places::new();
        let layers = self.read_layers(files);
        for (index, file) in files.iter().enumerate() {
            self.check_default_notifiers(file);
            for part in &file.parts {
                self.read_part(files, index, part, &layers, &mut places);
            }
        }
        self.check_renames(&places);
        // A job that has an error is not there to be found.
        if !self.maintenances.is_empty()
            && !self.names_are_incomplete
            && places.len() == self.jobs.len()
        {
            for file in files {
                self.check_top(file, |loader, top, faults| {
                    Maintenances::check(top, &loader.jobs, faults)
                });
            }
        }
        self.link_jobs(files, &layers, &places);
        let limits = self.pools.into_iter();
        let (notifiers, notify) = self.notifiers.finish();
        Ok(JobsFile {
            notifiers,
            notify,
            calendars: self.calendars.sound(),
            maintenance: self.maintenances.sound(),
            jobs: self.jobs,
            pools: limits
                .filter_map(|(name, pool)| Some((name, pool.limit?)))
                .collect(),
            warnings: self.findings.finish()?,
        })
    }

    /// One state can go to only one job.
    fn check_renames(&mut self, places: &Places<'_>) {
        let mut heirs = HashMap::new();
        for (name, defined) in &self.jobs {
            let (Some(old), Some((source, span))) = (&defined.job.renamed_from, places.get(name))
            else {
                continue;
            };
            let message = match heirs.insert(old, name) {
                _ if places.contains_key(old) => {
                    format!(
                        "job `{name}` has `renamed_from = \"{old}\"`, but `{old}` is still defined; remove one or the other"
                    )
                }
                Some(other) => format!(
                    "jobs `{other}` and `{name}` both have `renamed_from = \"{old}\"`; only one can"
                ),
                None => continue,
            };
            self.findings.error(source, span.clone(), message);
        }
    }

    /// Reads a part of the file at `index`.
    fn read_part<'a>(
        &mut self,
        files: &'a [File],
        index: usize,
        part: &Part,
        layers: &Layers,
        places: &mut Places<'a>,
    ) {
        let file = &files[index];
        let text = part.text(&file.source.text);
        let root = self.parse(&file.source, part, &text);
        self.has_unread_jobs |= root.is_none();
        let jobs = root.as_ref().and_then(|root| root.get_ref().get("jobs"));
        let jobs = jobs.and_then(|jobs| jobs.get_ref().as_table());
        for (key, node) in jobs.into_iter().flat_map(|jobs| jobs.iter()) {
            let name = self.name(
                key.get_ref(),
                &file.source,
                part.in_file(key.span()),
                places,
            );
            let mut faults = Faults::default();
            let own = tree::to_json(node, &mut faults);
            if let Some(mut merged) = self.merge(layers, index, own, &mut faults) {
                let context = file.context_of(key.get_ref());
                self.read_merged(file, name, &context, &mut merged, &mut faults);
                self.report_inherited(files, key.get_ref(), &merged, &mut faults);
            }
            self.findings.add_faults(&file.source, faults, |fault| {
                part.in_file(tree::locate(&text, key.span(), node, fault))
            });
        }
    }

    fn read_merged(
        &mut self,
        file: &File,
        name: Option<JobName>,
        context: &JobContext,
        merged: &mut Merged<'_>,
        faults: &mut Faults,
    ) {
        // Only reading the job shows what it has no use for, and one key may take another with it.
        let (job, found) = loop {
            let mut found = Faults::default();
            let job = read_job(&merged.table, context, &mut found);
            if !merged.leave_out_inapplicable(&found) {
                break (job, found);
            }
        };
        let spec = &merged.table;
        self.check_pool(spec, faults);
        if !self.names_are_incomplete {
            self.calendars.check(spec, !self.findings.is_full(), faults);
        }
        self.check_notifiers(spec, faults);
        self.check_scripts(spec, &context.base_dir, faults);
        faults.errors.extend(found.errors);
        faults.warnings.extend(found.warnings);
        if let Some((name, job)) = name.zip(job).filter(|_| faults.errors.is_empty()) {
            self.inspect(spec, &job, context.now, faults);
            let mut spec = spec.to_string();
            spec.shrink_to_fit();
            let definition = Definition {
                origin: Origin::File,
                job: self.calendars.bind(job).into(),
                spec,
                inherited: file.inherited(),
            };
            self.jobs.insert(name, definition);
        }
    }

    /// A server does not ask for this, so that one job's script keeps no other job from running.
    fn check_scripts(&self, spec: &Value, base_dir: &Path, faults: &mut Faults) {
        if let Some(host) = self.options.host.filter(|_| self.options.inspects_host) {
            let compile = |script: &_, is_step| host.syntax_error(script, is_step);
            let errors =
                crate::script_errors(spec, base_dir, self.options.runs_elsewhere, &compile);
            faults.errors.extend(errors);
        }
    }

    fn inspect_notifiers(&self, spec: &FileSpec, base_dir: &Path, faults: &mut Faults) {
        let Some(host) = self.options.host.filter(|_| self.options.inspects_host) else {
            return;
        };
        for (name, notifier) in spec.notifiers.get().into_iter().flatten() {
            let files = notifier
                .get()
                .map(|it| it.env_file.resolve(base_dir))
                .unwrap_or_default();
            let inspect =
                |faults: &mut Faults| crate::host::inspect_env_files(host, &files, faults);
            faults.at("notifiers", |faults| faults.at(name, inspect));
        }
    }

    fn inspect(&self, spec: &Value, job: &Job, now: Timestamp, faults: &mut Faults) {
        if self.options.advises {
            super::advice::advise(spec, job, now, faults);
        }
        let Some(host) = self.options.host.filter(|_| self.options.inspects_host) else {
            return;
        };
        if job.nodes.is_empty() && !self.options.runs_elsewhere {
            crate::host::inspect(host, job, faults);
        } else if let Some(place) = job.holds_secret().then(|| job.place_of_secret()).flatten() {
            let warning = faults.warning(format!(
                "only a server can run this job, because of {place}: {SECRET_STAYS}"
            ));
            warning.blame_key();
        }
    }

    /// The job's name, if it is valid and not taken.
    fn name<'a>(
        &mut self,
        text: &str,
        source: &'a Source,
        span: Range<usize>,
        places: &mut Places<'a>,
    ) -> Option<JobName> {
        let name = match text.parse::<JobName>() {
            Ok(name) => name,
            Err(error) => {
                self.findings.add(&source.name, Severity::Error, || {
                    Diagnostic::error(error.to_string())
                        .at(source, span)
                        .with_help(format!("`{}` would work", JobName::from_lossy(text)))
                });
                return None;
            }
        };
        let Some((other, other_span)) = places.insert(name.clone(), (source, span.clone())) else {
            return Some(name);
        };
        let also = |there: &Source| match there.form {
            Form::Named => format!("job `{name}` is also defined in `{}`", there.name),
            Form::Embedded => format!("job `{name}` is also defined in {}", there.name),
            Form::Generated => format!("job `{name}` is also defined by a `Job`"),
        };
        // An editor shows each file its own errors, while a program's are read together.
        if other.form == Form::Named {
            self.findings.error(other, other_span, also(source));
        }
        let message = match (source.form, other.form) {
            (Form::Generated, Form::Generated) => "it is defined twice".into(),
            _ => also(other),
        };
        self.findings.error(source, span, message);
        None
    }

    /// The top-level `notify` may name another file's notifier, so it is checked once all are open.
    fn check_default_notifiers(&mut self, file: &File) {
        self.check_top(file, Self::check_notifiers);
    }

    /// Gives `check` all of a file but its jobs, and locates what that finds.
    fn check_top(&mut self, file: &File, check: impl FnOnce(&Self, &Value, &mut Faults)) {
        file.with_top(|text, root| {
            let mut faults = Faults::default();
            check(
                self,
                &tree::to_json(root, &mut Faults::default()),
                &mut faults,
            );
            self.findings.add_faults(&file.source, faults, |fault| {
                file.top.in_file(tree::locate(text, 0..0, root, fault))
            });
        });
    }

    fn check_notifiers(&self, table: &Value, faults: &mut Faults) {
        if !self.names_are_incomplete {
            self.notifiers
                .check(table, !self.findings.is_full(), faults);
        }
    }

    fn check_pool(&self, spec: &Value, faults: &mut Faults) {
        let Some(pool) = spec["pool"].as_str() else {
            return;
        };
        if self.pools.contains_key(pool) || self.names_are_incomplete {
            return;
        }
        let fault = faults.error_at("pool", format!("unknown pool `{pool}`"));
        // Searching the pools for every job would be quadratic.
        if !self.findings.is_full() {
            let near = did_you_mean(pool, self.pools.keys().map(String::as_str));
            fault.help(near.unwrap_or_else(|| "give it a limit under `[pools]`".into()));
        }
    }
}
