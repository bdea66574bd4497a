//! The syntax of a job's scripts, which only the scripts' engine can judge.

use std::path::Path;

use serde_json::Value;
use tocsin_engine::{Code, JavaScript};

use super::action::absolute;
use crate::fault::Faults;
use crate::{Fault, MAX_DIAGNOSTICS};

/// The compiler passes over the imports of a script whose working folder is not on this machine.
const NO_FOLDER: &str = "/dev/null";

/// Gives the line and the message of a script's syntax error. It is told whether that is a step's.
type Compiler<'a> = &'a dyn Fn(&JavaScript, bool) -> Option<(usize, String)>;

/// The syntax errors in the scripts of a job's table, whatever else is wrong with it.
///
/// What they import is not judged if the job names `nodes`, or `is_elsewhere` says that it runs on other machines.
pub fn script_errors(
    table: &Value,
    base_dir: &Path,
    is_elsewhere: bool,
    compile: Compiler<'_>,
) -> Vec<Fault> {
    let mut faults = Faults::default();
    let is_elsewhere = is_elsewhere || table["nodes"].get(0).is_some();
    let check = |owner: &Value, is_step, faults: &mut Faults| {
        let cwd = owner["cwd"].as_str().or(table["cwd"].as_str());
        let cwd = if is_elsewhere { Some(NO_FOLDER) } else { cwd };
        let cwd = absolute(base_dir, cwd.unwrap_or("."));
        faults.at("javascript", |faults| {
            check(
                &owner["javascript"],
                base_dir,
                |code| compile(&JavaScript::new(code, cwd.clone()), is_step),
                faults,
            );
        });
    };
    check(table, false, &mut faults);
    let steps = (table["steps"].as_object()).filter(|_| !super::has_too_many_steps(table));
    for (name, step) in steps.into_iter().flatten() {
        if faults.errors.len() < MAX_DIAGNOSTICS {
            faults.at("steps", |at| at.at(name, |at| check(step, true, at)));
        }
    }
    faults.errors
}

fn check(
    script: &Value,
    base_dir: &Path,
    compile: impl Fn(Code) -> Option<(usize, String)>,
    faults: &mut Faults,
) {
    if let Some(source) = script["source"].as_str()
        && let Some((line, what)) = compile(Code::Source(source.into()))
    {
        let lines = source.split_inclusive('\n');
        let start: usize = lines.take(line.saturating_sub(1)).map(str::len).sum();
        let length = source[start..].lines().next().map_or(0, str::len);
        faults
            .error_at(
                "source",
                format!("syntax error in line {line} of the script: {what}"),
            )
            .within(start..start + length);
    }
    if let Some(file) = script["file"].as_str()
        && let Some((line, what)) = compile(Code::File(absolute(base_dir, file).into()))
    {
        faults.error_at(
            "file",
            format!("syntax error in line {line} of `{file}`: {what}"),
        );
    }
}
