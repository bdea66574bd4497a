//! Refusing the references to a run and its parameters that can never resolve, or are not safe.

use serde_json::Value;
use tocsin_engine::secrecy::Written;
use tocsin_engine::template::{self, Piece, Reference};
use tocsin_engine::{Action, Http, Job, ParamType, Scope};

use crate::fault::Faults;
use crate::shape::{did_you_mean, listed};
use crate::{MAX_DIAGNOSTICS, Segment};

/// The variables that an attempt gives its command, and the references that stand for them.
const GIVEN: &[(&str, Option<&str>)] = &[
    ("JOB", Some("run.job")),
    ("RUN_ID", Some("run.id")),
    ("SCHEDULED_AT", Some("run.scheduled_at")),
    ("DATE", Some("run.date")),
    ("PREVIOUS_AT", Some("run.previous_at")),
    ("PREVIOUS_DATE", Some("run.previous_date")),
    ("PAYLOAD", Some("run.payload")),
    ("FILE", Some("run.file")),
    ("ITEM", Some("item")),
    ("INPUTS", Some("inputs")),
    ("ATTEMPT", None),
    ("EVENT", None),
    ("EVENT_TYPE", None),
    ("EVENT_OUTCOME", None),
    ("EVENT_SOURCE", None),
    ("EVENT_USER", None),
    ("STEP", None),
    ("OUTPUT", None),
    ("ITEM_INDEX", None),
];

/// A message, and the likely fix.
type Objection = (String, Option<String>);

/// Checks the job that was read from `table`.
pub(super) fn check(table: &Value, job: &Job, faults: &mut Faults) {
    let checker = Checker { table, job };
    checker.action(table, faults);
    faults.at("steps", |faults| {
        for (name, step) in table["steps"].as_object().into_iter().flatten() {
            faults.at(name, |faults| checker.action(step, faults));
        }
    });
}

struct Checker<'a> {
    table: &'a Value,
    job: &'a Job,
}

impl Checker<'_> {
    /// Checks the keys that a job and a step have alike.
    fn action(&self, table: &Value, faults: &mut Faults) {
        let is_step = !std::ptr::eq(table, self.table);
        for key in ["env", "http"] {
            each_reference(table, key, faults, &|reference, name, faults| {
                // These are checked with the graph.
                if is_step && reference.is_data() {
                    return;
                }
                // Such an entry hands on a variable of the run that started Tocsin itself.
                let is_handed_on = key == "env" && name == reference.name;
                if let Some((message, help)) = self.objection(reference).filter(|_| !is_handed_on) {
                    faults.error(message).within(reference.span.clone()).help = help;
                }
            });
        }
        for key in ["command", "cwd"] {
            each_reference(table, key, faults, &|reference, _, faults| {
                self.unexpanded(reference, key, faults);
            });
        }
        if let Some(url) = table["http"]["url"].as_str() {
            faults.at("http", |faults| self.host(url, &table["http"], faults));
        }
    }

    /// Why `reference` can never have a value.
    fn objection(&self, reference: &Reference<'_>) -> Option<Objection> {
        if let Some(variable) = reference.name.strip_prefix("TOCSIN_") {
            return self.objection_to_variable(variable);
        }
        let keys = Vec::from_iter(reference.name.split('.'));
        let lacks = |key: &str| self.table[key].is_null();
        let message = match *keys.as_slice() {
            _ if !reference.is_about_run() => return None,
            ["params", name, ..] if self.table["params"][name].is_null() => {
                let names = self.job.params.iter().map(|it| it.name.as_str());
                let help = did_you_mean(name, names)
                    .unwrap_or_else(|| format!("declare it, as in `params.{name} = \"…\"`"));
                return Some((format!("the job has no parameter `{name}`"), Some(help)));
            }
            ["run", key, ..] if !Scope::RUN_KEYS.contains(&key) => {
                let help = did_you_mean(key, Scope::RUN_KEYS.iter().copied())
                    .unwrap_or_else(|| format!("the keys are {}", listed(Scope::RUN_KEYS, "and")));
                return Some((format!("a run has no `{key}`"), Some(help)));
            }
            ["run", "payload", ..] => return None,
            [root, key, _, ..] => format!("`{root}.{key}` is one value, and has no keys"),
            ["run", "file"] if lacks("watch") && self.job.events().next().is_none() => {
                "no run of this job has a file, since it waits for none".into()
            }
            ["run", "previous_at" | "previous_date"] if lacks("schedule") && lacks("after") => {
                "a job without a schedule has no previous occurrence".into()
            }
            _ => return None,
        };
        Some((message, None))
    }

    fn objection_to_variable(&self, name: &str) -> Option<Objection> {
        let instead = match name.strip_prefix("PARAM_") {
            Some(upper) => {
                let mut names = self.job.params.iter().map(|it| &it.name);
                let own = names.find(|it| it.eq_ignore_ascii_case(upper));
                let own = own.map_or_else(|| upper.to_lowercase(), Clone::clone);
                Some(format!("params.{own}"))
            }
            None => GIVEN.iter().find(|it| it.0 == name)?.1.map(Into::into),
        };
        let message =
            format!("TOCSIN_{name} is set only for a command, once `${{…}}` has been expanded");
        Some((message, instead.map(|it| format!("write `${{{it}}}`"))))
    }

    /// Reports a reference in a key that expands none.
    fn unexpanded(&self, reference: &Reference<'_>, key: &str, faults: &mut Faults) {
        let message = format!("`${{{}}}` is not expanded in `{key}`", reference.name);
        let is_for = |given: &&(&str, Option<&str>)| given.1 == Some(reference.name);
        let (fault, variable) = match reference.name.split_once('.') {
            Some(("params", name)) if !self.table["params"][name].is_null() => {
                let variable = format!("PARAM_{}", name.to_ascii_uppercase());
                (faults.error(message), variable)
            }
            // It may be meant for a language that the command hands it to.
            Some(("run", _)) if let Some((variable, _)) = GIVEN.iter().find(is_for) => {
                (faults.warning(message), (*variable).into())
            }
            _ => return,
        };
        let help = format!("a shell line reads it as `\"$TOCSIN_{variable}\"`");
        fault.within(reference.span.clone()).help(help);
    }

    /// Whoever can choose a request's host can read its secrets.
    fn host(&self, url: &str, http: &Value, faults: &mut Faults) {
        let mut before = String::new();
        for piece in template::pieces(url) {
            match piece {
                Piece::Text(text) => before += text,
                Piece::Reference(it) if self.is_free(&it) && !is_past_host(&before) => {
                    if self.has_secret(url, http) {
                        let message = format!(
                            "`${{{}}}` would let whoever starts a run choose the host that gets this request's secrets",
                            it.name
                        );
                        let help = "put it after the `/` that ends the host, or use a parameter with `choices`";
                        faults.error_at("url", message).within(it.span).help(help);
                    }
                    return;
                }
                _ => before += "x",
            }
        }
    }

    /// Whether its value can be any text.
    fn is_free(&self, reference: &Reference<'_>) -> bool {
        let mut keys = reference.name.split('.');
        match (keys.next(), keys.next()) {
            (Some("run"), Some("payload" | "file")) => true,
            (Some("params"), Some(name)) => (self.job.params.iter())
                .any(|it| it.name == name && it.kind == ParamType::String && it.choices.is_empty()),
            _ => false,
        }
    }

    fn has_secret(&self, url: &str, table: &Value) -> bool {
        let mut http = Http::new(url);
        http.headers = serde_json::from_value(table["headers"].clone()).unwrap_or_default();
        http.body = table.get("body").cloned();
        let mut job = Job::new(Action::Http(http));
        job.secrets.clone_from(&self.job.secrets);
        let written = Written::of_job(&job);
        let is_variable = |name: &String| template::is_variable(name);
        written.variables.iter().any(is_variable) || !written.templates.is_empty()
    }
}

fn is_past_host(start: &str) -> bool {
    const ENDS: [char; 3] = ['/', '?', '#'];
    let from_host = match start.split_once('/') {
        Some((scheme, rest)) if scheme.ends_with(':') || rest.starts_with('/') => {
            rest.trim_start_matches('/')
        }
        _ => start,
    };
    from_host.contains(ENDS)
}

/// Calls `visit` at each reference under `table[key]`, with the key that its string is the value of.
fn each_reference(
    table: &Value,
    key: &str,
    faults: &mut Faults,
    visit: &impl Fn(&Reference<'_>, &str, &mut Faults),
) {
    fn walk(
        value: &Value,
        key: &str,
        faults: &mut Faults,
        visit: &impl Fn(&Reference<'_>, &str, &mut Faults),
    ) {
        match value {
            Value::String(text) => {
                for reference in template::references(text) {
                    if faults.errors.len() <= MAX_DIAGNOSTICS {
                        visit(&reference, key, faults);
                    }
                }
            }
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    faults.inside(Segment::Index(index), |at| walk(item, key, at, visit));
                }
            }
            Value::Object(table) => {
                for (key, item) in table {
                    faults.at(key, |at| walk(item, key, at, visit));
                }
            }
            _ => {}
        }
    }
    if let Some(value) = table.get(key) {
        faults.at(key, |faults| walk(value, key, faults, visit));
    }
}
