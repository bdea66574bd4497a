//! A job's parameters as the fields of a form.

use std::collections::BTreeMap;

use tocsin_engine::{Param, ParamType, Params};

/// A field's name is this, and the parameter's.
const PREFIX: &str = "param.";

pub(super) struct Field {
    pub(super) name: String,
    pub(super) description: Option<String>,
    /// The `type` of its input, if it has no choices.
    pub(super) input: &'static str,
    /// Between the numbers that it takes.
    pub(super) step: Option<&'static str>,
    pub(super) choices: Vec<String>,
    pub(super) value: Option<String>,
    /// Only a string with a default may be left empty.
    pub(super) is_required: bool,
}

impl Field {
    /// Each holds what was `typed`, or else its default.
    pub(super) fn all(params: &[Param], typed: &Params) -> Vec<Self> {
        let field = |param: &Param| {
            let (input, step) = match param.kind {
                ParamType::Integer => ("number", Some("1")),
                ParamType::Number => ("number", Some("any")),
                ParamType::Date => ("date", None),
                ParamType::String | ParamType::Boolean => ("text", None),
            };
            let value = typed.get(&param.name).or(param.default.as_ref());
            Self {
                name: param.name.clone(),
                description: param.description.clone(),
                input,
                step,
                choices: match (param.kind, param.choices.as_slice()) {
                    (ParamType::Boolean, []) => vec!["true".into(), "false".into()],
                    (_, choices) => choices.iter().map(Param::text).collect(),
                },
                value: value.map(Param::text),
                is_required: param.kind != ParamType::String || param.default.is_none(),
            }
        };
        params.iter().map(field).collect()
    }

    pub(super) fn holds(&self, choice: &str) -> bool {
        self.value.as_deref() == Some(choice)
    }
}

/// The values among the fields of a form that was sent.
pub(super) fn typed(fields: &BTreeMap<String, String>) -> Params {
    let value = |(name, text): (&String, &String)| {
        Some((name.strip_prefix(PREFIX)?.into(), text.as_str().into()))
    };
    fields.iter().filter_map(value).collect()
}
