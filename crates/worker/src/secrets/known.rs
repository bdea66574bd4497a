//! Every secret that an attempt or a notifier could print.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tocsin_engine::Job;
use tocsin_engine::secrecy::{Written, is_harmless, says_secret, secrets_in};

use super::Secrets;

/// The definition whose secrets are masked, besides those that are expanded.
#[derive(Clone, Default)]
pub(super) enum Owner {
    #[default]
    Nobody,
    Job(Arc<Job>),
    Read(Arc<Written>),
}

impl Owner {
    fn written(&self) -> Arc<Written> {
        /// So that each task of a long workflow need not read all its steps.
        static LATEST: Mutex<Option<(Weak<Job>, Arc<Written>)>> = Mutex::new(None);
        match self {
            Self::Nobody => Arc::default(),
            Self::Read(written) => written.clone(),
            Self::Job(job) => {
                let mut latest = LATEST.lock();
                latest.take_if(|(known, _)| known.as_ptr() != Arc::as_ptr(job));
                let read = || (Arc::downgrade(job), Arc::new(Written::of_job(job)));
                latest.get_or_insert_with(read).1.clone()
            }
        }
    }
}

impl Secrets {
    pub(super) fn into_values(mut self) -> BTreeSet<String> {
        let written = self.owner.written();
        let mut values = written.literals.clone();
        // A step whose own references fail never runs, and so has no secret to print.
        let expanded: Vec<_> = written
            .templates
            .iter()
            .filter_map(|text| self.expand(text).ok())
            .collect();
        values.extend(expanded);
        let used = self.used.iter().filter(|(_, name)| !is_harmless(name));
        values.extend(used.map(|(value, _)| value.clone()));

        let server = Environment::now();
        values.extend(server.evident.iter().cloned());
        let shared = server
            .variables
            .iter()
            .filter(|(name, _)| self.referred.contains(*name));
        values.extend(shared.map(|(_, value)| value.clone()));
        // A notifier's command may read its webhook's address under any name.
        let of_notifiers = self.of_notifiers.entries();
        let of_notifiers = of_notifiers.iter().map(|(name, value)| (name, value));
        let addresses = (of_notifiers.clone())
            .filter(|(_, value)| value.starts_with("http") && value.contains("://"));
        values.extend(addresses.map(|(_, value)| value.clone()));
        let of_files = || self.file.all().chain(of_notifiers.clone());
        values.extend(evident(of_files()));
        let is_named =
            |name: &String| written.variables.contains(name) || self.withheld.contains(name);
        let named = (of_files().chain(&server.variables))
            .filter(|(name, _)| is_named(name) && !is_harmless(name));
        values.extend(named.map(|(_, value)| value.clone()));
        values
    }
}

/// The server's variables. Searching them costs more than a start, so it is done once for each change.
struct Environment {
    raw: Vec<(OsString, OsString)>,
    variables: BTreeMap<String, String>,
    evident: Vec<String>,
}

impl Environment {
    fn now() -> Arc<Self> {
        static LATEST: Mutex<Option<Arc<Environment>>> = Mutex::new(None);
        let raw: Vec<_> = std::env::vars_os().collect();
        let mut latest = LATEST.lock();
        latest.take_if(|known| known.raw != raw);
        latest
            .get_or_insert_with(|| Arc::new(Self::of(raw)))
            .clone()
    }

    fn of(raw: Vec<(OsString, OsString)>) -> Self {
        let text = |text: &OsString| text.to_string_lossy().into_owned();
        let variables: BTreeMap<_, _> = (raw.iter())
            .map(|(name, value)| (text(name), text(value)))
            .collect();
        Self {
            evident: evident(variables.iter()),
            variables,
            raw,
        }
    }
}

/// The secrets that show by a variable's name, or by their own form.
fn evident<'a>(variables: impl Iterator<Item = (&'a String, &'a String)>) -> Vec<String> {
    let mut values = Vec::new();
    for (name, value) in variables.filter(|(name, _)| !is_harmless(name)) {
        if says_secret(name) {
            values.push(value.clone());
        }
        let inside = secrets_in(value, &BTreeSet::new());
        values.extend(inside.into_iter().map(|at| value[at].to_owned()));
    }
    values
}
