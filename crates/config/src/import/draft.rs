//! A job that is being imported, and the notes about it.

use std::mem;
use std::ops::Range;

use jiff::tz::TimeZone;
use serde_json::{Map, Value};
use tocsin_schedule::{Error, Warning};

use crate::diagnostic::Place;
use crate::{Diagnostic, Fault, Severity, Source};

/// It fails, so that a job that is enabled too soon does not seem to work.
const NO_COMMAND: &str = "echo 'this job has no command yet' >&2; exit 1";

/// The order in which a job's keys are written: what it is, when, the policies, then the action.
const KEY_ORDER: &[&str] = &[
    "description",
    "enabled",
    "schedule",
    "dialect",
    "timezone",
    "watch",
    "first_run",
    "repeat",
    "start",
    "until",
    "jitter",
    "overlap",
    "catch_up",
    "retry",
    "on_failure",
    "on_lost",
    "timeout",
    "notify",
    "notify_output",
    "background",
    "limits",
    "nice",
    "umask",
    "user",
    "cwd",
    "env",
    "env_file",
    "inherit_env",
    "shell",
    "command",
    "exit_codes",
    "stdin",
    "javascript",
];

/// A job's table, not yet checked.
pub(super) struct Draft {
    pub(super) name: String,
    pub(super) notes: Notes,
    /// Where its entry stands in the file.
    pub(super) span: Range<usize>,
    /// Where the schedule stands, if that is known more closely.
    pub(super) schedule_span: Option<Range<usize>>,
    table: Map<String, Value>,
}

impl Draft {
    pub(super) fn new(name: String, span: Range<usize>) -> Self {
        Self {
            name,
            notes: Notes::default(),
            span,
            schedule_span: None,
            table: Map::new(),
        }
    }

    /// Sets a key, unless the value is `None`.
    pub(super) fn set(&mut self, key: &str, value: impl Into<Value>) {
        let value = value.into();
        if !value.is_null() {
            self.table.insert(key.into(), value);
        }
    }

    pub(super) fn set_zone(&mut self, zone: Option<&TimeZone>) {
        self.set("timezone", zone.and_then(TimeZone::iana_name));
    }

    pub(super) fn warn(&mut self, span: Range<usize>, message: String, help: &str) {
        self.notes
            .add(Diagnostic::warning(message).with_help(help), span);
    }

    /// Disables the job, because of what stands at `span`.
    pub(super) fn disable(&mut self, span: Range<usize>, reason: &str, help: &str) {
        self.set("enabled", false);
        self.warn(span, format!("`{}` is disabled: {reason}", self.name), help);
    }

    /// Gives `command` to a job whose own action cannot run, or else disables it.
    pub(super) fn substitute(&mut self, command: Option<&str>, span: Range<usize>, reason: &str) {
        self.set("command", command.unwrap_or(NO_COMMAND));
        if command.is_none() {
            self.disable(
                span,
                reason,
                "import with --command, or write its `command` and enable it",
            );
        }
    }

    /// Notes what the jobs file's own checks found, unless the format's reader has said it already.
    pub(super) fn report(&mut self, severity: Severity, fault: Fault) {
        if self
            .notes
            .0
            .iter()
            .any(|(note, _)| note.message() == fault.message)
        {
            return;
        }
        let span = self
            .schedule_span
            .clone()
            .filter(|_| fault.pointer() == "/schedule");
        let message = match severity {
            Severity::Error => format!("`{}` is left out: {}", self.name, fault.message),
            Severity::Warning => fault.message,
        };
        let note = Diagnostic::new(severity, message, fault.help.as_deref());
        self.notes
            .add(note, span.unwrap_or_else(|| self.span.clone()));
    }

    /// The table, with its keys in reading order.
    pub(super) fn take_table(&mut self) -> Value {
        let mut entries: Vec<_> = mem::take(&mut self.table).into_iter().collect();
        entries.sort_by_key(|(key, _)| {
            KEY_ORDER
                .iter()
                .position(|known| known == key)
                .unwrap_or(usize::MAX)
        });
        Value::Object(entries.into_iter().collect())
    }
}

/// Diagnostics and their spans. They are located together, in one pass over the file.
#[derive(Default)]
pub(super) struct Notes(Vec<(Diagnostic, Range<usize>)>);

impl Notes {
    pub(super) fn add(&mut self, note: Diagnostic, span: Range<usize>) {
        self.0.push((note, span));
    }

    /// Adds a diagnostic that has its own place.
    pub(super) fn add_located(&mut self, note: Diagnostic) {
        let span = note.span().unwrap_or_default();
        self.add(note, span);
    }

    /// Adds a warning whose span counts from the start of the file.
    pub(super) fn add_warning(&mut self, warning: &Warning) {
        let note = Diagnostic::new(Severity::Warning, warning.message().into(), warning.help());
        self.add(note, warning.span());
    }

    /// Says that `entry` is left out, for an `error` at `span`.
    pub(super) fn leave_out(&mut self, entry: &str, error: &Error, span: Range<usize>) {
        let message = format!("{entry} is left out: {}", error.message());
        self.add(
            Diagnostic::new(Severity::Error, message, error.help()),
            span,
        );
    }

    pub(super) fn append(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    /// In the order of the text.
    pub(super) fn located(mut self, source: &Source) -> impl Iterator<Item = Diagnostic> {
        self.0.sort_by_key(|(_, span)| span.start);
        let mut place = Place::default();
        (self.0.into_iter()).map(move |(note, span)| note.at_after(&mut place, source, span))
    }
}
