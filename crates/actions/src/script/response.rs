//! What `fetch` gives.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;

use reqwest::header::HeaderMap;
use reqwest::{Response, StatusCode};
use rquickjs::{Ctx, Function, IntoJs, Object, Promise, Result, Value};

use super::limits::{Buffer, Charge, Limits};
use super::values;
use crate::http::describe;

/// What a header keeps alive besides its text.
const HEADER_BYTES: usize = 128;
/// The connection's read buffer, which the headers point into.
const HEAD_BYTES: usize = 8 << 10;

/// A response that has been read to its end.
pub(super) struct Answer {
    status: StatusCode,
    url: String,
    head: Head,
    body: Buffer,
}

struct Head {
    headers: HeaderMap,
    _charge: Charge,
}

#[derive(Clone, Copy)]
enum Form {
    Text,
    Json,
    Bytes,
}

impl Answer {
    pub(super) async fn read(
        mut response: Response,
        limits: &Arc<Limits>,
    ) -> std::result::Result<Self, String> {
        let headers = std::mem::take(response.headers_mut());
        let sizes = headers
            .iter()
            .map(|(name, value)| HEADER_BYTES + name.as_str().len() + value.len());
        let head = Head {
            _charge: limits.charge(HEAD_BYTES + sizes.sum::<usize>())?,
            headers,
        };
        let mut body = Buffer::new(limits);
        let broke_off = |error| format!("the answer broke off: {}", describe(error));
        while let Some(chunk) = response.chunk().await.map_err(broke_off)? {
            body.extend(&chunk)?;
        }
        Ok(Self {
            status: response.status(),
            url: response.url().to_string(),
            head,
            body,
        })
    }

    pub(super) fn into_object<'js>(
        self,
        ctx: &Ctx<'js>,
        limits: &Arc<Limits>,
    ) -> Result<Object<'js>> {
        let response = Object::new(ctx.clone())?;
        response.set("ok", self.status.is_success())?;
        response.set("status", self.status.as_u16())?;
        response.set(
            "statusText",
            self.status.canonical_reason().unwrap_or_default(),
        )?;
        response.set("url", self.url)?;
        response.set("headers", headers(ctx, self.head)?)?;
        let body = Rc::new(Cell::new(Some(self.body)));
        for (name, form) in [
            ("text", Form::Text),
            ("json", Form::Json),
            ("bytes", Form::Bytes),
        ] {
            let (body, limits) = (body.clone(), limits.clone());
            let read = move |ctx: Ctx<'js>| -> Result<Promise<'js>> {
                let (promise, resolve, reject) = ctx.promise()?;
                match convert(&ctx, body.take(), form, &limits) {
                    Err(error) if error.is_exception() => reject.call::<_, ()>((ctx.catch(),))?,
                    value => resolve.call::<_, ()>((value?,))?,
                }
                Ok(promise)
            };
            response.set(name, Function::new(ctx.clone(), read)?.with_name(name)?)?;
        }
        Ok(response)
    }
}

fn convert<'js>(
    ctx: &Ctx<'js>,
    body: Option<Buffer>,
    form: Form,
    limits: &Arc<Limits>,
) -> Result<Value<'js>> {
    let body = body.ok_or_else(|| values::type_error(ctx, "the body has been read already"))?;
    if let Form::Bytes = form {
        return values::bytes(ctx, &body.bytes);
    }
    let (text, _) = values::decode(ctx, &body.bytes, limits)?;
    drop(body);
    if let Form::Text = form {
        return Ok(text);
    }
    let json: Object<'js> = ctx.globals().get("JSON")?;
    json.get::<_, Function<'js>>("parse")?.call((text,))
}

fn headers<'js>(ctx: &Ctx<'js>, head: Head) -> Result<Object<'js>> {
    let (object, head) = (Object::new(ctx.clone())?, Rc::new(head));
    let shared = head.clone();
    let has = move |name: Value<'js>| -> Result<bool> {
        Ok(shared.headers.contains_key(values::short_text(&name)?))
    };
    let get = move |ctx: Ctx<'js>, name: Value<'js>| -> Result<Value<'js>> {
        let all = head.headers.get_all(values::short_text(&name)?);
        let texts: Vec<_> = all
            .iter()
            .map(|value| String::from_utf8_lossy(value.as_bytes()))
            .collect();
        if texts.is_empty() {
            Ok(Value::new_null(ctx))
        } else {
            texts.join(", ").into_js(&ctx)
        }
    };
    object.set("has", Function::new(ctx.clone(), has)?)?;
    object.set("get", Function::new(ctx.clone(), get)?)?;
    Ok(object)
}
