//! Compiles a script and what it imports, without running them.

use std::sync::Arc;

use rquickjs::{Ctx, Exception, Module, Result};
use tocsin_engine::{Code, JavaScript};

use super::limits::{Limits, THREAD_STACK};
use super::modules::{LINKER, Modules};
use super::{result, values};

/// How the messages begin that QuickJS gives the line of the token after the error.
const PLACED_LATE: &[&str] = &["invalid redefinition", "break", "continue"];

/// The line and the message of the error that keeps a script from starting, if it has one.
///
/// A file that cannot be read has none: another machine may run it.
pub fn syntax_error(script: &JavaScript, is_step: bool) -> Option<(usize, String)> {
    let (subject, is_file) = match &script.code {
        Code::File(path) => (path.as_path(), true),
        _ => (script.cwd.as_path(), false),
    };
    let (path, script) = (subject.to_owned(), script.clone());
    // The script, and whatever it imports, may be on a mount that hangs.
    crate::inspection::inspect(subject, move || {
        // Reading a pipe or a device might never end.
        if is_file && !path.is_file() {
            return None;
        }
        let thread = std::thread::Builder::new().stack_size(THREAD_STACK);
        let compiling = thread.spawn(move || compile(&script, is_step));
        compiling.ok()?.join().ok()?
    })?
}

fn compile(script: &JavaScript, is_step: bool) -> Option<(usize, String)> {
    let modules = Modules::open(script, &Arc::new(Limits::new(script.memory))).ok()?;
    let source = &modules.main().text;
    let refusal = |source: &str| refusal(script, source, is_step);
    let (line, message) = refusal(source)?;
    let ends: Vec<usize> = source.match_indices('\n').map(|(at, _)| at).collect();
    let line = line.filter(|_| !PLACED_LATE.iter().any(|start| message.starts_with(start)));
    // Some errors have no place. Theirs is the first line up to which the script has them.
    let line = line.unwrap_or_else(|| {
        let is_before = |&end: &usize| refusal(&source[..end]).is_none_or(|it| it.1 != message);
        ends.partition_point(is_before) + 1
    });
    // An error at the end may be found in what wraps a step's script.
    Some((line.min(source.lines().count()).max(1), message))
}

/// Why the engine refuses `source` as the text of `script`, and in which line if it says so.
fn refusal(script: &JavaScript, source: &str, is_step: bool) -> Option<(Option<usize>, String)> {
    let limits = Arc::new(Limits::new(script.memory));
    let (modules, context) = (Modules::open(script, &limits).ok()?, limits.engine().ok()?);
    modules.install(context.runtime());
    let name = modules.main().name.as_str();
    context.with(|ctx| {
        let declared = match is_step {
            true => result::declare(&ctx, name, source),
            false => Module::declare(ctx.clone(), name, source),
        };
        let is_loaded = declared.is_ok();
        declared.and_then(|_| link(&ctx, name)).err()?;
        let thrown = ctx.catch();
        let error = thrown.as_exception().filter(|_| !limits.is_exceeded());
        let message = error.and_then(Exception::message)?;
        if is_loaded {
            // The message quotes the name that is not exported.
            let wanted = message.split('\'').nth(1).unwrap_or_default();
            let line = source.lines().position(|line| line.contains(wanted));
            return Some((Some(line.unwrap_or(0) + 1), message));
        }
        let stack = values::stack(&thrown);
        let place = modules.place(&stack).and_then(|(file, place)| {
            Some((file, place.split(':').next()?.parse::<usize>().ok()?))
        });
        let import = modules.line_of_last_import();
        // What a script imports is on the machine that has its folder.
        if import.is_some() && !script.cwd.as_path().is_dir() {
            return None;
        }
        Some(match place {
            Some((file, line)) if file == name => (Some(line), message),
            Some((file, line)) => (import, format!("{file}:{line}: {message}")),
            None => (import, message),
        })
    })
}

/// Matches the imports of the module `name` with their exports.
///
/// The engine does that only before it runs them, so a module that throws is put ahead of them all.
fn link(ctx: &Ctx<'_>, name: &str) -> Result<()> {
    Module::declare(ctx.clone(), "<stop>", "throw 0")?;
    let both = format!("import '<stop>'; import {}", serde_json::Value::from(name));
    Module::evaluate(ctx.clone(), LINKER, both).map(drop)
}
