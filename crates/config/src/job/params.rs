//! `params`: the values that whoever asks for a run may choose.

use std::collections::HashMap;

use serde_json::{Value, json};
use tocsin_engine::secrecy::secrets_in;
use tocsin_engine::template::is_variable;
use tocsin_engine::{Param, ParamType, Params};

use crate::Segment;
use crate::fault::Faults;
use crate::shape::{Field, Shape, expected, table, words};

const MAX_NAME_BYTES: usize = 64;

table! {
    ParamSpec, "a parameter" {
        /// What its values are. By default, what `default` or the first choice is, or else `string`.
        r#type: ParamType,
        /// Its value where none is given. A job that starts by itself needs one.
        default: Scalar,
        /// The only values that it takes.
        choices: Vec<Scalar>,
        /// What it is for, which the job's page shows.
        description: String,
    }
}

words!(ParamType {
    "string" => String, "integer" => Integer, "number" => Number, "boolean" => Boolean, "date" => Date,
});

pub(crate) struct Scalar(Value);

impl Shape for Scalar {
    fn read(value: &Value, faults: &mut Faults) -> Option<Self> {
        match value {
            Value::String(_) | Value::Number(_) | Value::Bool(_) => Some(Self(value.clone())),
            _ => expected("a string, a number, a boolean or a date", value, faults),
        }
    }

    fn schema() -> Value {
        json!({ "type": ["string", "number", "boolean"] })
    }
}

/// The parameters that are sound, in the order in which they were written.
pub(crate) struct ParamsSpec(Vec<Param>);

impl Shape for ParamsSpec {
    fn read(value: &Value, faults: &mut Faults) -> Option<Self> {
        let Some(table) = value.as_object() else {
            return expected("a table of parameters by name", value, faults);
        };
        if table.len() > Param::MAX_COUNT {
            let (most, found) = (Param::MAX_COUNT, table.len());
            let message = format!("expected at most {most} parameters, found {found}");
            faults.error(message).blame_key();
            return None;
        }
        let mut variables = HashMap::new();
        let mut params = Vec::new();
        for (name, written) in table.iter().filter(|(_, it)| !it.is_null()) {
            let upper = name.to_ascii_uppercase();
            if !is_variable(name) || name.len() > MAX_NAME_BYTES {
                let message = format!(
                    "expected a name of up to {MAX_NAME_BYTES} letters, digits and `_` that starts with no digit"
                );
                faults.error_at(name, message).blame_key();
            } else if let Some(other) = variables.insert(upper.clone(), name) {
                let message = format!("`{other}` and `{name}` would both be TOCSIN_PARAM_{upper}");
                faults.error_at(name, message).blame_key();
            }
            params.extend(faults.at(name, |faults| param(name, written, faults)));
        }
        Some(Self(params))
    }

    fn schema() -> Value {
        let mut each = ParamSpec::schema();
        each["type"] = json!(["object", "string", "number", "boolean"]);
        json!({ "type": "object", "maxProperties": Param::MAX_COUNT, "additionalProperties": each })
    }
}

/// The parameter that is `written`, unless it has a fault that is reported elsewhere.
pub(super) fn if_sound(name: &str, written: &Value) -> Option<Param> {
    let mut faults = Faults::default();
    param(name, written, &mut faults).filter(|_| faults.errors.is_empty())
}

fn param(name: &str, written: &Value, faults: &mut Faults) -> Option<Param> {
    let mut param = Param {
        name: name.into(),
        kind: ParamType::String,
        default: None,
        choices: Vec::new(),
        description: None,
    };
    if !written.is_object() {
        let Scalar(default) = Scalar::read(written, faults)?;
        param.kind = ParamType::of(&default).unwrap_or(ParamType::Integer);
        param.default = Some(typed(param.kind, &default, faults)?);
        return Some(param);
    }
    let errors = faults.errors.len();
    let spec = ParamSpec::read(written, faults).filter(|_| faults.errors.len() == errors)?;
    let choices = spec.choices.get().map_or(&[][..], Vec::as_slice);
    if spec.choices.is_written() && choices.is_empty() {
        faults.error_at("choices", "expected at least one choice");
    }
    // `[1, 1.5]` are numbers, and `["2026-03-02", "latest"]` are strings.
    let values = || spec.default.get().into_iter().chain(choices);
    let fits = |kind: &ParamType| values().all(|it| kind.typed(&it.0).is_some());
    let mut kinds = values().filter_map(|it| ParamType::of(&it.0));
    let inferred = kinds.clone().find(fits).or_else(|| kinds.next());
    param.kind = spec.r#type.value().or(inferred).unwrap_or(param.kind);
    param.description = spec.description.value();
    faults.at("choices", |faults| {
        for (index, choice) in choices.iter().enumerate() {
            let read = |faults: &mut Faults| typed(param.kind, &choice.0, faults);
            (param.choices).extend(faults.inside(Segment::Index(index), read));
        }
    });
    if let Some(Scalar(written)) = spec.default.get() {
        let default = faults.at("default", |faults| typed(param.kind, written, faults))?;
        if !param.choices.is_empty() && !param.choices.contains(&default) {
            faults.at("default", |at| {
                expected::<()>(&param.expected(), written, at)
            });
        }
        param.default = Some(default);
    }
    Some(param)
}

fn typed(kind: ParamType, value: &Value, faults: &mut Faults) -> Option<Value> {
    if (value.as_str()).is_some_and(|text| !secrets_in(text, &[].into()).is_empty()) {
        faults
            .warning("this looks like a secret, and every run shows its parameters")
            .help("give a secret in `env` or `env_file`");
    }
    (kind.typed(value)).or_else(|| expected(kind.expected(), value, faults))
}

/// The parameters of the job whose table is `table`.
pub(super) fn resolve(spec: &Field<ParamsSpec>, table: &Value, faults: &mut Faults) -> Vec<Param> {
    let Some(ParamsSpec(params)) = spec.get() else {
        return Vec::new();
    };
    let starter = (["schedule", "after"].into_iter()).find(|&key| !table[key].is_null());
    faults.at("params", |faults| {
        for Param { name, .. } in params.iter().filter(|it| it.default.is_none()) {
            let Some(key) = starter else { break };
            let message =
                format!("`{name}` has no `default`, but `{key}` starts the job by itself");
            faults.error_at(name, message).blame_key();
        }
        let default = |it: &Param| Some((it.name.clone(), it.default.clone()?));
        let defaults = Value::from(params.iter().filter_map(default).collect::<Params>());
        let (most, bytes) = (Param::MAX_BYTES >> 10, defaults.to_string().len());
        if bytes > Param::MAX_BYTES {
            let message = format!("expected at most {most} KiB of defaults, found {bytes} bytes");
            faults.error(message).blame_key();
        }
    });
    params.clone()
}
