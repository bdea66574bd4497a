//! What a script finds in its global scope. Users' data goes in as values, never as source.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::rc::Rc;

use rquickjs::{Ctx, Object, Result, Value};
use serde_json::json;
use tocsin_engine::{Assignment, Inherit, JavaScript, OsText, Task};

use super::host::Host;
use super::{console, files, inputs, integers, timers, values, web};
use crate::idempotency_key;
use crate::inheritance::inherited;
use crate::secrets::Secrets;

pub(super) type Variables = BTreeMap<OsString, OsString>;

/// The variables that a command would inherit and be given.
pub(super) fn variables(
    action: &JavaScript,
    assignment: &Assignment,
    secrets: &mut Secrets,
) -> std::result::Result<Variables, String> {
    let rule = action.inherit_env.as_ref().unwrap_or(&Inherit::All);
    let mut env = inherited(rule, &assignment.withheld);
    env.extend(
        secrets
            .file_variables()
            .iter()
            .map(|(name, value)| (name.into(), value.into())),
    );
    for (name, written) in secrets.in_force(&action.env) {
        let value = secrets
            .expand(written)
            .map_err(|error| format!("in `env.{name}`: {error}"))?;
        env.insert(name.into(), value.into());
    }
    Ok(env)
}

pub(super) fn install<'js>(
    ctx: &Ctx<'js>,
    host: &Rc<Host<'js>>,
    action: &JavaScript,
    assignment: &Assignment,
    variables: Variables,
) -> Result<()> {
    let env = Object::new(ctx.clone())?;
    for (name, value) in &variables {
        env.set(
            name.to_string_lossy().as_ref(),
            values::from_os(ctx, value)?,
        )?;
    }
    integers::install(ctx)?;
    let globals = ctx.globals();
    globals.set("env", env)?;
    globals.set("run", run(ctx, assignment)?)?;
    globals.set("console", console::object(ctx, host)?)?;
    globals.set("fs", files::object(ctx, host, action.cwd.as_path())?)?;
    web::install(ctx, host)?;
    timers::install(ctx, host)
}

fn run<'js>(ctx: &Ctx<'js>, assignment: &Assignment) -> Result<Object<'js>> {
    let event = assignment.event.as_ref().map(|event| {
        json!({ "type": event.kind, "outcome": event.outcome, "source": event.source, "user": event.user })
    });
    let task = assignment.task.as_deref();
    let fields = json!({
        "job": assignment.id.run.job,
        "id": assignment.id.run,
        "scheduledAt": assignment.scheduled_at.to_string(),
        "date": assignment.dates.date,
        "previousAt": assignment.dates.previous_at,
        "previousDate": assignment.dates.previous_date,
        "params": assignment.params.as_deref().cloned().unwrap_or_default(),
        "attempt": assignment.attempt(),
        "idempotencyKey": idempotency_key(assignment),
        "event": event,
        "payload": assignment.payload.as_deref(),
        "step": task.map(|task| &task.step),
        "steps": task.map_or_else(|| json!({}), Task::steps_value),
        "inputs": {},
        "item": task.and_then(Task::item_value),
        "itemIndex": task.and_then(|task| Some(task.item.as_ref()?.1)),
    });
    let run: Object<'js> = ctx.json_parse(fields.to_string())?.get()?;
    integers::restore(&run, &fields)?;
    if let Some(task) = &assignment.task {
        inputs::install(ctx, &run, task)?;
    }
    let path = |file: Option<&OsText>| match file {
        Some(file) => values::from_os(ctx, file.as_os_str()),
        None => Ok(Value::new_null(ctx.clone())),
    };
    run.set("file", path(assignment.file.as_ref())?)?;
    if let Some(event) = &assignment.event {
        run.get::<_, Object<'js>>("event")?
            .set("file", path(event.file.as_ref())?)?;
    }
    Ok(run)
}
