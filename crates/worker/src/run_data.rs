//! A run's parameters and dates, as variables and as `${params.…}` and `${run.…}`.

use serde_json::Value;
use tocsin_engine::{Assignment, Param, Scope};

use crate::task::member;

/// The variable of a parameter is this, and its name in upper case.
pub(crate) const PARAM_PREFIX: &str = "TOCSIN_PARAM_";

/// The variables that give a command its run's dates and parameters.
pub(crate) fn variables(assignment: &Assignment) -> impl Iterator<Item = (String, String)> {
    let dates = assignment.dates;
    let dates = [
        ("TOCSIN_DATE", Some(dates.date.to_string())),
        (
            "TOCSIN_PREVIOUS_AT",
            dates.previous_at.map(|it| it.to_string()),
        ),
        (
            "TOCSIN_PREVIOUS_DATE",
            dates.previous_date.map(|it| it.to_string()),
        ),
    ];
    let params = assignment.params.as_deref().into_iter().flatten();
    let params = params.map(|(name, value)| {
        let name = format!("{PARAM_PREFIX}{}", name.to_ascii_uppercase());
        (name, Param::text(value))
    });
    (dates
        .into_iter()
        .filter_map(|(name, value)| Some((name.into(), value?))))
    .chain(params)
}

/// The value that `reference` names, or why there is none. `None` if it is not about the run.
pub(crate) fn look_up(assignment: &Assignment, reference: &str) -> Option<Result<Value, String>> {
    let mut keys = reference.split('.').peekable();
    let root = keys.next().filter(|it| matches!(*it, "run" | "params"))?;
    // Alone, either is the name of a variable.
    let key = *keys.peek()?;
    let Scope { run, params } = assignment.scope();
    let whole = if root == "run" { run } else { params };
    Some(match whole.get(key) {
        Some(Value::Null) => Err(format!("the run has no `{key}`")),
        Some(Value::Array(_)) if key == "file" => Err("the file's path is not UTF-8".into()),
        _ => keys.try_fold(&whole, member).cloned(),
    })
}
