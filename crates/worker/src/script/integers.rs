//! Integers that a JavaScript number would round, which a script gets and gives as `BigInt`.

use rquickjs::{BigInt, Ctx, Object, Result, Value};
use serde_json::Value as Json;

/// `Number.MAX_SAFE_INTEGER`.
const MOST_EXACT: u128 = (1 << 53) - 1;

/// A wider one is refused, since it would be rounded as a step's output.
const TO_JSON: &str = "void (BigInt.prototype.toJSON = function () {
    if (this >= -(2n ** 63n) && this < 2n ** 64n) return JSON.rawJSON(String(this));
    throw new RangeError(`the integer ${this} does not fit in 64 bits and would be rounded; give it as a string`);
})";

/// Lets `JSON.stringify` write a `BigInt` as its digits.
pub(super) fn install(ctx: &Ctx<'_>) -> Result<()> {
    ctx.eval(TO_JSON)
}

/// Puts the exact integers of `json` into `parsed`, which was made from it.
pub(super) fn restore<'js>(parsed: &Object<'js>, json: &Json) -> Result<()> {
    let put = |key: &str, member| restore_member(parsed, key, member);
    match json {
        Json::Array(items) => (items.iter().enumerate())
            .filter(|(_, item)| has_wide(item))
            .try_for_each(|(index, item)| put(&index.to_string(), item)),
        Json::Object(table) => table.iter().try_for_each(|(key, member)| put(key, member)),
        _ => Ok(()),
    }
}

/// Does so for one member of `parsed`, which was made from `member`.
pub(super) fn restore_member<'js>(parsed: &Object<'js>, key: &str, member: &Json) -> Result<()> {
    let ctx = parsed.ctx().clone();
    match (member.as_i64(), member.as_u64()) {
        _ if !has_wide(member) => Ok(()),
        (Some(integer), _) => parsed.set(key, BigInt::from_i64(ctx, integer)?),
        (_, Some(integer)) => parsed.set(key, BigInt::from_u64(ctx, integer)?),
        _ => (parsed.get::<_, Value<'js>>(key)?.as_object())
            .map_or(Ok(()), |inner| restore(inner, member)),
    }
}

fn has_wide(json: &Json) -> bool {
    match json {
        Json::Number(number) => (number.as_i128()).is_some_and(|it| it.unsigned_abs() > MOST_EXACT),
        Json::Array(items) => items.iter().any(has_wide),
        Json::Object(table) => table.values().any(has_wide),
        _ => false,
    }
}
