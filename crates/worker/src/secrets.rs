//! `${NAME}` references, and keeping their values out of what is stored.

mod encoded;
mod env_file;
mod known;
mod markup;
mod mask;
mod matcher;
mod notifiers;

use std::collections::{BTreeMap, BTreeSet};
use std::env::VarError;
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::Value;
use tocsin_engine::secrecy::{SHORTEST_ANYWHERE, Written};
use tocsin_engine::template::{self, Piece, Reference};
use tocsin_engine::{Assignment, EnvFile, Param};

use self::env_file::Variables;
use self::known::Owner;

pub(crate) use self::markup::Markup;
pub use self::mask::{Mask, MaskedStream};
pub(crate) use self::notifiers::NotifierVariables;
use crate::blocking::Share;
use crate::inspection::inspect;
use crate::{run_data, task};

/// Why a text could not be expanded. It never shows a value.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The `env_file` could not be read.
    #[error("cannot read the env_file `{}`: {cause}", path.display())]
    Unreadable {
        /// The file.
        path: PathBuf,
        /// Why not.
        cause: std::io::Error,
    },
    /// The `env_file` has a faulty line.
    #[error("{}:{line}: {problem}", path.display())]
    Malformed {
        /// The file.
        path: PathBuf,
        /// Counts from 1.
        line: usize,
        /// What is wrong with it.
        problem: &'static str,
    },
    /// A reference names no variable.
    #[error(
        "`${{{0}}}` is not set; set it in the job's env_file, or in the environment of the server or worker that runs it"
    )]
    Unset(String),
    /// A variable of the server's is not text.
    #[error("the value of `${{{0}}}` is not UTF-8")]
    NotText(String),
    /// `${` is not followed by a name and `}`.
    #[error("expected a name and `}}` after `${{`; write `$${{` for the characters themselves")]
    BadReference,
    /// A task's data would send a request to another path than the one that was written.
    #[error("`${{{0}}}` would be `.` or `..` in the URL's path, which leads to another address")]
    DotSegment(String),
    /// A reference to a run's or a task's data finds nothing.
    #[error("`${{{reference}}}` has no value: {cause}")]
    NoData {
        /// As it was written.
        reference: String,
        /// Why not.
        cause: String,
    },
}

/// The variables that one attempt can refer to, and the values that it has used.
pub struct Secrets {
    file: Variables,
    /// Each value with the name of its variable.
    used: BTreeMap<String, String>,
    /// The data of its run and its task can be referred to as well, and is no secret.
    attempt: Option<Arc<Assignment>>,
    /// Whether its task's data can be.
    has_task: bool,
    owner: Owner,
    /// The variables that notifiers refer to.
    withheld: Arc<BTreeSet<String>>,
    /// The variables that any job refers to.
    referred: Arc<BTreeSet<String>>,
    /// What the notifiers' `env_file`s set. It is masked, and cannot be referred to.
    of_notifiers: NotifierVariables,
}

impl Secrets {
    /// Reads `files` in order. Their variables come before the server's own. This blocks.
    pub fn load<'a>(files: impl IntoIterator<Item = &'a EnvFile>) -> Result<Self, Error> {
        let mut file = Variables::default();
        files.into_iter().try_for_each(|each| file.add(each))?;
        Ok(Self {
            file,
            used: BTreeMap::new(),
            attempt: None,
            has_task: false,
            owner: Owner::default(),
            withheld: Arc::default(),
            referred: Arc::default(),
            of_notifiers: NotifierVariables::default(),
        })
    }

    /// As [`read`](Self::read), on another thread if it would block.
    pub(crate) async fn of(assignment: &Arc<Assignment>) -> Result<Self, String> {
        let of_notifiers = NotifierVariables::read(&assignment.notifier_files).await;
        of_notifiers.first_read().await;
        if assignment.env_file().is_empty() {
            return Self::read(assignment, of_notifiers);
        }
        let (share, assignment) = (Share::of_job(assignment), assignment.clone());
        share
            .run(move || Self::read(&assignment, of_notifiers))
            .await?
    }

    /// Those of an attempt. References may name its task's data, and its whole job's secrets are masked.
    pub(crate) fn read(
        assignment: &Arc<Assignment>,
        of_notifiers: NotifierVariables,
    ) -> Result<Self, String> {
        Ok(Self {
            attempt: Some(assignment.clone()),
            has_task: true,
            owner: (assignment.job().cloned())
                .map_or_else(|| Owner::Read(assignment.secrets()), Owner::Job),
            withheld: assignment.withheld.clone(),
            referred: assignment.referred.clone(),
            of_notifiers,
            ..Self::load(assignment.env_file().iter()).map_err(|error| error.to_string())?
        })
    }

    /// Masks a notifier's own secrets, and those in `withheld`, which are any notifier's.
    pub(crate) fn with_notifier(self, own: Written, withheld: &BTreeSet<String>) -> Self {
        Self {
            owner: Owner::Read(own.into()),
            withheld: withheld.clone().into(),
            ..self
        }
    }

    /// What the `env_file` sets.
    pub fn file_variables(&self) -> &BTreeMap<String, String> {
        &self.file.values
    }

    /// The entries of `env` that no file overrides.
    pub(crate) fn in_force<'a>(
        &self,
        env: &'a BTreeMap<String, String>,
    ) -> Vec<(&'a String, &'a String)> {
        let entries = env.iter();
        entries
            .filter(|(name, _)| !self.file.overriding.contains(*name))
            .collect()
    }

    /// Replaces each `${NAME}` with its value, and each `$${` with `${`.
    pub fn expand(&mut self, written: &str) -> Result<String, Error> {
        self.expand_with(written, |_, _, data| Some(Param::text(data)))
    }

    /// As [`expand`](Self::expand), with a task's data percent-encoded unless it begins the URL.
    pub(crate) fn expand_url(&mut self, written: &str) -> Result<String, Error> {
        self.expand_with(written, |before, _, data| {
            encoded::in_url(before, Param::text(data))
        })
    }

    /// As [`expand`](Self::expand), with a run's data escaped for a body in `markup`.
    pub(crate) fn expand_body(&mut self, written: &str, markup: Markup) -> Result<String, Error> {
        self.expand_with(written, |before, reference, data| {
            Some(match reference.is_about_run() {
                true => markup.quote(before, data),
                false => Param::text(data),
            })
        })
    }

    /// As [`expand`](Self::expand), but a lone reference to a task's data keeps its type.
    pub(crate) fn expand_json(&mut self, written: &str) -> Result<Value, Error> {
        let lone = template::references(written).find(|it| it.span == (0..written.len()));
        let data = lone.and_then(|it| self.data(it.name));
        data.unwrap_or_else(|| self.expand(written).map(Value::String))
    }

    fn data(&self, reference: &str) -> Option<Result<Value, Error>> {
        let attempt = self.attempt.as_ref()?;
        let task = attempt.task.as_ref().filter(|_| self.has_task);
        let found = task
            .and_then(|task| task::look_up(task, reference))
            .or_else(|| run_data::look_up(attempt, reference))?;
        Some(found.map_err(|cause| Error::NoData {
            reference: reference.into(),
            cause,
        }))
    }

    /// `quote` is given the text so far, and the reference and data that are to follow it. It may refuse that.
    fn expand_with(
        &mut self,
        written: &str,
        quote: impl Fn(&str, &Reference<'_>, &Value) -> Option<String>,
    ) -> Result<String, Error> {
        let mut expanded = String::new();
        for piece in template::pieces(written) {
            let reference = match piece {
                Piece::Text(text) => {
                    expanded += text;
                    continue;
                }
                Piece::Reference(reference) => reference,
                Piece::Unclosed(_) => return Err(Error::BadReference),
            };
            let name = reference.name;
            if let Some(data) = self.data(name) {
                let quoted = quote(&expanded, &reference, &data?);
                expanded += &quoted.ok_or_else(|| Error::DotSegment(name.into()))?;
            } else if template::is_variable(name) {
                let value = self.value(name)?;
                expanded += &value;
                self.used.insert(value, name.into());
            } else {
                return Err(Error::BadReference);
            }
        }
        Ok(expanded)
    }

    /// Hides every secret, and keeps the values that have been expanded so far out of outputs.
    pub fn mask(&self) -> Mask {
        self.mask_of(|value| vec![value.to_owned()])
    }

    /// As [`mask`](Self::mask), and keeps their forms in URLs and JSON out of outputs too.
    pub(crate) fn web_mask(&self) -> Mask {
        self.mask_of(encoded::forms)
    }

    fn mask_of(&self, forms: fn(&str) -> Vec<String>) -> Mask {
        let copy = Self {
            file: self.file.clone(),
            used: self.used.clone(),
            attempt: self.attempt.clone(),
            has_task: false,
            owner: self.owner.clone(),
            withheld: self.withheld.clone(),
            referred: self.referred.clone(),
            of_notifiers: self.of_notifiers.clone(),
        };
        let secrets = self
            .used
            .iter()
            .filter(|(value, _)| value.len() >= SHORTEST_ANYWHERE);
        Mask::of(|| copy.into_values()).guarding(secrets.flat_map(|(value, name)| {
            let forms = forms(value)
                .into_iter()
                .filter(|form| form.len() >= SHORTEST_ANYWHERE);
            forms.map(move |form| (form, name.clone()))
        }))
    }

    fn value(&self, name: &str) -> Result<String, Error> {
        if let Some(value) = self.file.values.get(name) {
            return Ok(value.clone());
        }
        std::env::var(name).map_err(|error| match error {
            VarError::NotPresent => Error::Unset(name.into()),
            VarError::NotUnicode(_) => Error::NotText(name.into()),
        })
    }
}

impl Mask {
    /// Hides the secrets that a server knows, in the output of an attempt that ran elsewhere.
    ///
    /// The arguments are as the fields of an [`Assignment`].
    pub async fn of_server(
        withheld: Arc<BTreeSet<String>>,
        referred: Arc<BTreeSet<String>>,
        notifier_files: &BTreeSet<tocsin_engine::EnvFiles>,
    ) -> Self {
        let of_notifiers = NotifierVariables::read(notifier_files).await;
        of_notifiers.first_read().await;
        let secrets = Secrets {
            file: Variables::default(),
            used: BTreeMap::new(),
            attempt: None,
            has_task: false,
            owner: Owner::default(),
            withheld,
            referred,
            of_notifiers,
        };
        secrets.mask()
    }
}

/// What is wrong with each of `files` that an attempt could not read. This blocks, but not for long.
pub fn file_faults(files: &[EnvFile]) -> Vec<Error> {
    let mut variables = Variables::default();
    let mut faults = Vec::new();
    for file in files {
        let owned = file.clone();
        let read = move || (variables.add(&owned).err(), variables);
        // The later ones may refer to what this one sets.
        let Some((fault, so_far)) = inspect(file.path.as_path(), read) else {
            break;
        };
        variables = so_far;
        faults.extend(fault);
    }
    faults
}
