//! `run.inputs`. A script pays only for the outputs that it reads.

use std::sync::Arc;

use rquickjs::{Ctx, Exception, Function, Object, Result, Value};
use tocsin_engine::{StepName, Task};

use super::integers;

const DEFINE: &str = "(run, names, read) => {
    const lazy = (owner, key, make) => {
        let value, isMade = false;
        const set = (given) => { value = given; isMade = true };
        const get = () => { if (!isMade) set(make()); return value };
        Object.defineProperty(owner, key, { get, set, enumerable: true, configurable: true });
    };
    lazy(run, 'inputs', () => {
        const inputs = {};
        for (const name of names()) lazy(inputs, name, () => read(name));
        return inputs;
    });
}";

pub(super) fn install<'js>(ctx: &Ctx<'js>, run: &Object<'js>, task: &Arc<Task>) -> Result<()> {
    let own = task.clone();
    let names = Function::new(ctx.clone(), move || {
        let steps = own.inputs.keys().chain(&own.not_kept);
        Vec::from_iter(steps.map(ToString::to_string))
    })?;
    let own = task.clone();
    let read = Function::new(ctx.clone(), move |ctx: Ctx<'js>, step: String| {
        read(&ctx, &own, &step)
    })?;
    let define: Function<'js> = ctx.eval(DEFINE)?;
    define.call((run.clone(), names, read))
}

fn read<'js>(ctx: &Ctx<'js>, task: &Task, step: &str) -> Result<Value<'js>> {
    // As `undefined`, a missing output could pass for an empty one.
    let Some(input) = step
        .parse::<StepName>()
        .ok()
        .and_then(|name| task.inputs.get(&name))
    else {
        let cause = format!("the output of step `{step}` was not kept");
        return Err(Exception::throw_message(ctx, &cause));
    };
    let holder = Object::new(ctx.clone())?;
    holder.set("output", ctx.json_parse(input.json())?)?;
    integers::restore_member(&holder, "output", input.value())?;
    holder.get("output")
}
