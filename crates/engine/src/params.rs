//! A job's parameters, and the values that a run has for them.

use std::sync::Arc;

use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::words::words;
use crate::{InexactNumber, Job, Run, Trigger};

/// Every whole number up to this is exact as a floating-point number.
const EXACT_AS_FLOAT: u64 = 1 << 53;

words! {
    /// What a parameter's values are.
    ParamType {
        /// One line of text.
        String = "string",
        /// A signed 64-bit number.
        Integer = "integer",
        /// A floating-point number.
        Number = "number",
        /// `true` or `false`.
        Boolean = "boolean",
        /// A day, written `2026-03-02`.
        Date = "date",
    }
}

impl ParamType {
    /// The type that a default gives where none is named.
    pub fn of(value: &Value) -> Option<Self> {
        let exact = [Self::Boolean, Self::Integer, Self::Number, Self::Date];
        let mut fitting = exact.into_iter().filter(|kind| kind.typed(value).is_some());
        (fitting.next()).or(value.is_string().then_some(Self::String))
    }

    /// What it expects, as in "expected a whole number".
    pub fn expected(self) -> &'static str {
        match self {
            Self::String => "a string without line breaks or control characters",
            Self::Integer => "a whole number that fits 64 bits",
            Self::Number => "a number that 64 bits hold exactly",
            Self::Boolean => "`true` or `false`",
            Self::Date => "a date such as `2026-03-02`",
        }
    }

    /// `value` in the one form in which it is stored, if it has this type.
    pub fn typed(self, value: &Value) -> Option<Value> {
        match (self, value) {
            (Self::String, Value::String(text)) if !text.contains(char::is_control) => {}
            (Self::Integer, Value::Number(number)) if number.is_i64() => {}
            (Self::Boolean, Value::Bool(_)) => {}
            (Self::Date, Value::String(text))
                if text.parse::<Date>().is_ok_and(|it| it.to_string() == *text) => {}
            (Self::Number, Value::Number(number)) => {
                let size = number.as_i128().map(i128::unsigned_abs);
                let is_exact = size.is_none_or(|size| size <= EXACT_AS_FLOAT.into());
                return number.as_f64().filter(|_| is_exact).map(Into::into);
            }
            _ => return None,
        }
        Some(value.clone())
    }

    /// As [`typed`](Self::typed), but takes a number or a boolean as text too, as a flag or a form has it.
    fn read(self, value: &Value) -> Option<Value> {
        let Some(text) = value.as_str() else {
            return self.typed(value);
        };
        match self {
            Self::String | Self::Date => self.typed(value),
            Self::Integer => text.parse::<i64>().ok().map(Into::into),
            Self::Boolean => text.parse::<bool>().ok().map(Into::into),
            Self::Number => match serde_json::from_str(text) {
                Ok(json) => (self.typed(&json)).filter(|_| InexactNumber::find(text).is_none()),
                // JSON has no `.5`.
                Err(_) => self.typed(&text.parse::<f64>().ok()?.into()),
            },
        }
    }
}

/// A value that whoever asks for a run may choose.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Param {
    /// A variable's name, which no other of its job has in any case.
    pub name: String,
    /// What its values are.
    #[serde(rename = "type")]
    pub kind: ParamType,
    /// Without one, each run must be given a value.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub default: Option<Value>,
    /// The only values that it takes; any if empty.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub choices: Vec<Value>,
    /// What it is for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
}

impl Param {
    /// The most that a job may have.
    pub const MAX_COUNT: usize = 100;
    /// The most that a run's values may take as JSON. A backfill stores them a thousand times.
    pub const MAX_BYTES: usize = 8 << 10;

    /// A value as a variable or a form has it: a string as it is, and anything else as JSON.
    pub fn text(value: &Value) -> String {
        value.as_str().map_or_else(|| value.to_string(), Into::into)
    }

    /// What it expects, as in "expected `north` or `south`".
    pub fn expected(&self) -> String {
        let quoted = |choice| format!("`{}`", Self::text(choice));
        match self.choices.as_slice() {
            [] => self.kind.expected().into(),
            [only] => quoted(only),
            [rest @ .., last] => {
                let rest = Vec::from_iter(rest.iter().map(quoted));
                format!("{} or {}", rest.join(", "), quoted(last))
            }
        }
    }

    /// Whether `value` has its type, and is among its choices.
    pub fn takes(&self, value: &Value) -> bool {
        let typed = self.kind.typed(value);
        typed.is_some_and(|it| self.choices.is_empty() || self.choices.contains(&it))
    }

    fn read(&self, given: &Value) -> Result<Value, String> {
        let value = self.kind.read(given).filter(|it| self.takes(it));
        value.ok_or_else(|| {
            let found = given.to_string();
            let found = &found[..found.floor_char_boundary(80)];
            format!("expected {}, found {found}", self.expected())
        })
    }
}

/// Values by their parameters' names.
pub type Params = Map<String, Value>;

/// The values that a run is to have, once they have been checked.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ResolvedParams {
    pub(crate) values: Option<Arc<Params>>,
    pub(crate) is_custom: bool,
}

impl ResolvedParams {
    /// Those that are not all defaults.
    pub fn custom(&self) -> Option<&Params> {
        self.values.as_deref().filter(|_| self.is_custom)
    }
}

/// What is wrong with the values that were given for a run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParamFault {
    /// The parameter, unless it concerns them all.
    pub name: Option<String>,
    /// What was expected.
    pub message: String,
}

impl Job {
    /// Checks the values that someone has given, and adds the defaults. `null` stands for the default.
    pub fn resolve_params(&self, given: &Params) -> Result<ResolvedParams, Vec<ParamFault>> {
        let fault = |name: &String, message| ParamFault {
            name: Some(name.clone()),
            message,
        };
        let is_unknown = |name: &&String| self.params.iter().all(|it| it.name != **name);
        let unknown = given.keys().find(is_unknown);
        let mut faults = Vec::from_iter(unknown.map(|name| fault(name, self.unknown_param())));
        let (mut values, mut is_custom) = (Params::new(), false);
        for param in &self.params {
            let value = match given.get(&param.name).filter(|it| !it.is_null()) {
                Some(value) => param.read(value),
                None => (param.default.clone())
                    .ok_or_else(|| format!("it has no default; expected {}", param.expected())),
            };
            match value {
                Ok(value) => {
                    is_custom |= param.default.as_ref() != Some(&value);
                    values.insert(param.name.clone(), value);
                }
                Err(message) => faults.push(fault(&param.name, message)),
            }
        }
        let bytes = serde_json::to_string(&values).map_or(0, |json| json.len());
        if bytes > Param::MAX_BYTES {
            let most = Param::MAX_BYTES >> 10;
            faults.push(ParamFault {
                name: None,
                message: format!("expected at most {most} KiB of values, found {bytes} bytes"),
            });
        }
        let values = (!values.is_empty()).then(|| Arc::new(values));
        (faults
            .is_empty()
            .then_some(ResolvedParams { values, is_custom }))
        .ok_or(faults)
    }

    fn unknown_param(&self) -> String {
        let names = Vec::from_iter(self.params.iter().map(|it| it.name.as_str()));
        match names.as_slice() {
            [] => "the job has no parameters".into(),
            _ => format!("no such parameter; the job has `{}`", names.join("`, `")),
        }
    }

    /// A run's `own` values, and the defaults of the parameters that it has none for.
    pub(crate) fn complete_params(&self, own: Option<&Arc<Params>>) -> Option<Arc<Params>> {
        let mut values = own.cloned();
        for Param { name, default, .. } in &self.params {
            if let Some(default) = default
                && values.as_ref().is_none_or(|it| !it.contains_key(name))
            {
                Arc::make_mut(values.get_or_insert_default()).insert(name.clone(), default.clone());
            }
        }
        values
    }
}

impl Run {
    /// Why it cannot run under `job`, which may have been edited since its values were checked.
    pub(crate) fn param_fault(&self, job: &Job) -> Option<String> {
        job.params.iter().find_map(|param| {
            let name = &param.name;
            let Some(value) = self.params.as_ref().and_then(|it| it.get(name)) else {
                return Some(format!(
                    "the run has no value for the parameter `{name}`, which has no default; trigger the job with one"
                ));
            };
            // The definition relies on the type and the choices, as for a request's host. Its own earlier defaults are safe.
            (self.has_custom_params && !param.takes(value)).then(|| {
                let expected = param.expected();
                format!("the job no longer takes the run's value for the parameter `{name}`; trigger it with {expected}")
            })
        })
    }

    /// Its values, if it was given any other than the defaults.
    pub fn custom_params(&self) -> Option<&Params> {
        self.params.as_deref().filter(|_| self.has_custom_params)
    }

    /// Whether it does the work of the occurrence at its time. With other parameters, it does other work.
    pub fn is_for_occurrence(&self) -> bool {
        self.is_for_occurrence_with(None)
    }

    /// Whether it is for the occurrence at its time, and has these [custom](Self::custom_params) values.
    pub fn is_for_occurrence_with(&self, custom: Option<&Params>) -> bool {
        let is_same = match (self.custom_params(), custom) {
            // A parameter that only one of them has was added or removed in between.
            (Some(own), Some(other)) => {
                (own.iter()).all(|(name, value)| other.get(name).is_none_or(|it| it == value))
            }
            (own, other) => own.is_none() && other.is_none(),
        };
        is_same && matches!(self.trigger, Trigger::Schedule | Trigger::Backfill)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_value_is_read_from_json_or_from_text_and_never_rounded() {
        use ParamType::{Boolean, Date, Integer, Number, String};
        for (kind, given, expected) in [
            (String, json!("$(x) ${Y}"), json!("$(x) ${Y}")),
            (String, json!(7), json!(null)),
            (String, json!("a\nb"), json!(null)),
            (Integer, json!("-7"), json!(-7)),
            (Integer, json!(1.5), json!(null)),
            (Integer, json!("9223372036854775808"), json!(null)),
            (Number, json!(2), json!(2.0)),
            (Number, json!(".5"), json!(0.5)),
            (Number, json!("9007199254740993"), json!(null)),
            (Number, json!("NaN"), json!(null)),
            (Number, json!("1e999"), json!(null)),
            (Boolean, json!("false"), json!(false)),
            (Boolean, json!("yes"), json!(null)),
            (Date, json!("2028-02-29"), json!("2028-02-29")),
            (Date, json!("2026-02-29"), json!(null)),
            (Date, json!("2026-03-02T09:00"), json!(null)),
        ] {
            let read = kind.read(&given).unwrap_or_default();
            assert_eq!(read, expected, "{kind} {given}");
        }
    }
}
