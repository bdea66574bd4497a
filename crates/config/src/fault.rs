//! What is wrong with a value, located by its path, so that it suits both TOML and JSON.

use std::fmt;
use std::ops::Range;

use crate::Diagnostic;
use crate::diagnostic::abridged;
use crate::job::Reference;

/// One step into a table or a list.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Segment {
    /// A table's key.
    Key(String),
    /// A list's index, from 0.
    Index(usize),
}

/// An error or a warning about one value of a job.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// The way to the value from the job's table.
    pub path: Vec<Segment>,
    /// The faulty bytes, where the value is a string and only part of it is at fault.
    pub span: Option<Range<usize>>,
    /// What was expected and what was found.
    pub message: String,
    /// The likely fix.
    pub help: Option<String>,
    /// Whether the key is at fault, and not its value.
    pub(crate) on_key: bool,
    /// Whether the key means nothing to this job. If it was only inherited, it is left out.
    pub(crate) is_inapplicable: bool,
}

impl Fault {
    /// A fault of the value at a JSON Pointer into `table`.
    pub fn at_pointer(pointer: &str, table: &serde_json::Value, message: String) -> Self {
        let (mut path, mut here) = (Vec::new(), table);
        for step in pointer.split('/').skip(1) {
            let key = step.replace("~1", "/").replace("~0", "~");
            let (segment, inner) = match key.parse() {
                Ok(index) if here.is_array() => (Segment::Index(index), &here[index]),
                _ => (Segment::Key(key.clone()), &here[&key]),
            };
            path.push(segment);
            here = inner;
        }
        Self {
            path,
            ..Faults::default().fault(message)
        }
    }

    /// The path as a JSON Pointer (RFC 6901), such as `/retry/attempts`.
    pub fn pointer(&self) -> String {
        let step = |segment: &Segment| match segment {
            Segment::Key(key) => format!("/{}", key.replace('~', "~0").replace('/', "~1")),
            Segment::Index(index) => format!("/{index}"),
        };
        self.path.iter().map(step).collect()
    }

    pub(crate) fn help(&mut self, help: impl Into<String>) -> &mut Self {
        self.help = Some(abridged(help.into()));
        self
    }

    pub(crate) fn within(&mut self, span: Range<usize>) -> &mut Self {
        self.span = Some(span);
        self
    }

    /// Blames the key, for which the job has no use.
    pub(crate) fn inapplicable(&mut self) -> &mut Self {
        self.is_inapplicable = true;
        self.blame_key()
    }

    pub(crate) fn blame_key(&mut self) -> &mut Self {
        self.on_key = true;
        self
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// Gathers faults during a walk through a value.
#[derive(Default)]
pub(crate) struct Faults {
    here: Vec<Segment>,
    pub(crate) errors: Vec<Fault>,
    pub(crate) warnings: Vec<Fault>,
    /// Set inside a workflow's step.
    pub(crate) references: Option<Vec<Reference>>,
    /// Whether there is a run to refer to, which a notifier does not have.
    pub(crate) is_in_job: bool,
}

impl Faults {
    /// How many steps in it is.
    pub(crate) fn depth(&self) -> usize {
        self.here.len()
    }

    /// Does `work` one step further in.
    pub(crate) fn inside<T>(&mut self, step: Segment, work: impl FnOnce(&mut Self) -> T) -> T {
        self.here.push(step);
        let result = work(self);
        self.here.pop();
        result
    }

    pub(crate) fn at<T>(&mut self, key: &str, work: impl FnOnce(&mut Self) -> T) -> T {
        self.inside(Segment::Key(key.into()), work)
    }

    pub(crate) fn error(&mut self, message: impl Into<String>) -> &mut Fault {
        let fault = self.fault(message.into());
        self.errors.push_mut(fault)
    }

    pub(crate) fn warning(&mut self, message: impl Into<String>) -> &mut Fault {
        let fault = self.fault(message.into());
        self.warnings.push_mut(fault)
    }

    /// An error about the value of `key`.
    pub(crate) fn error_at(&mut self, key: &str, message: impl Into<String>) -> &mut Fault {
        let fault = self.error(message);
        fault.path.push(Segment::Key(key.into()));
        fault
    }

    /// A warning about the value of `key`.
    pub(crate) fn warning_at(&mut self, key: &str, message: impl Into<String>) -> &mut Fault {
        let fault = self.warning(message);
        fault.path.push(Segment::Key(key.into()));
        fault
    }

    /// Takes over warnings about the schedule that is written here.
    pub(crate) fn warn_of(&mut self, warnings: &[tocsin_schedule::Warning]) {
        for warning in warnings {
            let fault = self.warning(warning.message()).within(warning.span());
            fault.help = warning.help().map(Into::into);
        }
    }

    /// What was parsed from the string here, or else `None` and its errors.
    pub(crate) fn parsed<T>(&mut self, result: Result<T, tocsin_schedule::Error>) -> Option<T> {
        result
            .map_err(|error| {
                for each in error.all() {
                    self.error(each.message()).within(each.span()).help =
                        each.help().map(Into::into);
                }
            })
            .ok()
    }

    /// As [`Faults::parsed`], for an error about the whole value.
    pub(crate) fn checked<T>(&mut self, result: Result<T, Diagnostic>) -> Option<T> {
        result
            .map_err(|error| self.error(error.message()).help = error.help().map(Into::into))
            .ok()
    }

    pub(crate) fn fault(&self, message: String) -> Fault {
        Fault {
            path: self.here.clone(),
            span: None,
            message: abridged(message),
            help: None,
            on_key: false,
            is_inapplicable: false,
        }
    }
}
