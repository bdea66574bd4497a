//! Evaluating an expression over JSON.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use cel::common::types::{
    CelBool, CelDouble, CelInt, CelList, CelMap, CelMapKey, CelNull, CelString, CelUInt,
};
use cel::common::value::Val;
use cel::{Context, ExecutionError, RuntimeOptions};
use serde_json::Value;

use crate::Variables;
use crate::meter::{MAX_BYTES, Meter, VALUE_BYTES, instrument};
use crate::syntax::{parse, standard_library};

/// In all its loops together.
const MAX_ITERATIONS: u64 = 1_000_000;

/// The library's messages may quote a whole value.
const MAX_MESSAGE_BYTES: usize = 300;

type Converted<'v> = Result<Box<dyn Val + 'v>, ExecutionError>;

pub(crate) fn evaluate(
    text: &str,
    variables: &Variables<'_>,
    stop: Arc<AtomicBool>,
) -> Result<bool, String> {
    let (mut root, _) = parse(text).map_err(|mistake| mistake.message)?;
    instrument(&mut root);
    let meter = Arc::new(Meter::new(stop));
    let mut env = standard_library();
    env.set_options(RuntimeOptions::default().with_max_iterations(MAX_ITERATIONS));
    meter.install(&mut env).map_err(|error| error.to_string())?;

    let must_stop = || meter.must_stop();
    let run = || {
        let mut context = Context::with_env(Arc::new(env));
        context.set_interrupt(&must_stop);
        let inputs = variables.inputs.iter().copied();
        context.add_variable_as_val("inputs", map_of(inputs, &meter)?);
        context.add_variable_as_val("params", value_of(variables.params, &meter)?);
        context.add_variable_as_val("run", value_of(variables.run, &meter)?);
        context.resolve(&root)
    };
    match run() {
        _ if meter.is_spent() => Err(format!(
            "its inputs and the values that it makes pass the limit of {} MiB",
            MAX_BYTES >> 20
        )),
        Ok(cel::Value::Bool(verdict)) => Ok(verdict),
        Ok(other) => Err(format!(
            "expected true or false, found a value of type {}",
            other.type_of()
        )),
        Err(error) => {
            let message = describe(error);
            Err(message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)].into())
        }
    }
}

fn describe(error: ExecutionError) -> String {
    match error {
        ExecutionError::NoSuchKey(key) => format!("there is no key `{key}`"),
        ExecutionError::IndexOutOfBounds(_) => "a list has no item at that index".into(),
        ExecutionError::DivisionByZero(_) | ExecutionError::RemainderByZero(_) => {
            "it divides by zero".into()
        }
        ExecutionError::IterationBudgetExceeded { limit } => {
            format!("its loops pass the limit of {limit} iterations")
        }
        ExecutionError::FunctionError { function, message } => {
            format!("in `{function}`: {message}")
        }
        ExecutionError::UnsupportedBinaryOperator(operator, left, right) => {
            let (left, right) = (left.type_of(), right.type_of());
            format!(
                "`{operator}` does not take {left} and {right}; convert one, as with `double(…)`"
            )
        }
        ExecutionError::NoSuchOverload(call) => match (call.function(), call.argument_types()) {
            ("_._" | "_[_]", [owner, ..]) if owner == "null_type" => {
                "it looks for a key in `null`, which is the output of a step that gave none".into()
            }
            (name, types) => {
                let name = name.trim_matches(['_', '@']);
                format!("`{name}` does not take {}", types.join(" and "))
            }
        },
        other => other.to_string(),
    }
}

/// A whole number is an `int` if it fits, since that is what CEL makes of `1`.
fn value_of<'v>(json: &'v Value, meter: &Meter) -> Converted<'v> {
    meter.charge(VALUE_BYTES)?;
    Ok(match json {
        Value::Null => Box::new(CelNull),
        Value::Bool(flag) => Box::new(CelBool::from(*flag)),
        Value::Number(number) => match (number.as_i64(), number.as_u64()) {
            (Some(whole), _) => Box::new(CelInt::from(whole)),
            (_, Some(large)) => Box::new(CelUInt::from(large)),
            _ => Box::new(CelDouble::from(number.as_f64().unwrap_or(f64::NAN))),
        },
        Value::String(text) => Box::new(CelString::from(text.as_str())),
        Value::Array(items) => {
            let items = items.iter().map(|item| value_of(item, meter));
            Box::new(CelList::from(items.collect::<Result<Vec<_>, _>>()?))
        }
        Value::Object(table) => map_of(table.iter().map(|(key, it)| (key.as_str(), it)), meter)?,
    })
}

fn map_of<'v>(entries: impl Iterator<Item = (&'v str, &'v Value)>, meter: &Meter) -> Converted<'v> {
    let mut map = HashMap::new();
    for (key, json) in entries {
        meter.charge(VALUE_BYTES)?;
        map.insert(CelMapKey::from(key), value_of(json, meter)?);
    }
    Ok(Box::new(CelMap::from(map)))
}
