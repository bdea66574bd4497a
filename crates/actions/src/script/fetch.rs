//! `fetch`.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use reqwest::header::{CONTENT_TYPE, HeaderValue};
use rquickjs::function::Opt;
use rquickjs::{Ctx, Exception, Function, Object, Promise, Result, Value};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

use super::host::{Host, Wake};
use super::limits::{Buffer, Charge};
use super::response::Answer;
use super::values;
use crate::http::Request;

/// Further requests wait, so one script cannot use up the server's open files.
const MAX_AT_ONCE: usize = 16;
/// What a request's task and records cost, without its texts.
const REQUEST_BYTES: usize = 4 << 10;
const HEADER_BYTES: usize = 128;

/// The requests that are under way. Dropping it cancels them.
pub(super) struct Fetches<'js> {
    last_id: u64,
    waiting: HashMap<u64, Waiting<'js>>,
    tasks: JoinSet<()>,
    places: Arc<Semaphore>,
}

struct Waiting<'js> {
    resolve: Function<'js>,
    reject: Function<'js>,
    /// Made at the call, so that a failure shows the call's line.
    error: Value<'js>,
    _held: (Charge, Option<Buffer>),
}

impl Default for Fetches<'_> {
    fn default() -> Self {
        Self {
            last_id: 0,
            waiting: HashMap::new(),
            tasks: JoinSet::new(),
            places: Arc::new(Semaphore::new(MAX_AT_ONCE)),
        }
    }
}

impl Fetches<'_> {
    pub(super) fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }
}

pub(super) fn function<'js>(ctx: &Ctx<'js>, host: &Rc<Host<'js>>) -> Result<Function<'js>> {
    let host = host.clone();
    let fetch =
        move |ctx: Ctx<'js>, url: Value<'js>, options: Opt<Value<'js>>| -> Result<Promise<'js>> {
            let (promise, resolve, reject) = ctx.promise()?;
            match start(&ctx, &host, &url, options.0, resolve, reject.clone()) {
                Err(error) if error.is_exception() => reject.call::<_, ()>((ctx.catch(),))?,
                started => started?,
            }
            Ok(promise)
        };
    Function::new(ctx.clone(), fetch)?.with_name("fetch")
}

fn start<'js>(
    ctx: &Ctx<'js>,
    host: &Host<'js>,
    url: &Value<'js>,
    options: Option<Value<'js>>,
    resolve: Function<'js>,
    reject: Function<'js>,
) -> Result<()> {
    let options = options.and_then(Value::into_object);
    let option = |name: &str| {
        options.as_ref().map_or(Ok(None), |options| {
            options.get::<_, Option<Value<'js>>>(name)
        })
    };
    let text = |name: &str| option(name)?.as_ref().map(values::short_text).transpose();
    let invalid = |cause: String| values::type_error(ctx, &cause);

    let (url, method) = (
        values::short_text(url)?,
        text("method")?.unwrap_or_else(|| "GET".into()),
    );
    let mut charge = host.charge(ctx, REQUEST_BYTES + url.len() + method.len())?;
    let mut request = Request::new(&method, &url).map_err(invalid)?;
    if let Some(headers) = option("headers")? {
        each_header(&headers, |name, value| {
            charge
                .add(HEADER_BYTES + name.len() + value.len())
                .map_err(invalid)?;
            request.add_header(name, value).map_err(invalid)
        })?;
    }
    let follows = match text("redirect")?.as_deref() {
        None | Some("follow") => true,
        Some("manual") => false,
        Some(other) => {
            return Err(invalid(format!(
                "expected `follow` or `manual` for `redirect`, found {other:?}"
            )));
        }
    };
    let mut paid_body = None;
    if let Some(body) = option("body")? {
        if ["GET", "HEAD"].contains(&method.to_ascii_uppercase().as_str()) {
            return Err(invalid(format!(
                "a {method} request cannot have a body; set `method`"
            )));
        }
        if body.is_string() {
            request
                .headers
                .entry(CONTENT_TYPE)
                .or_insert(HeaderValue::from_static("text/plain;charset=UTF-8"));
        }
        let buffer = paid_body.insert(values::data(&body, &host.link.limits)?);
        request.body = Some(std::mem::take(&mut buffer.bytes));
    }
    Exception::throw_type(ctx, "");
    let waiting = Waiting {
        resolve,
        reject,
        error: ctx.catch(),
        _held: (charge, paid_body),
    };
    host.may_act(ctx)?;
    send(host, request, follows, waiting);
    Ok(())
}

/// Headers are an object, or a list of pairs.
fn each_header<'js>(
    headers: &Value<'js>,
    mut add: impl FnMut(&str, &str) -> Result<()>,
) -> Result<()> {
    let mut add = |name: Value<'js>, value: Value<'js>| {
        add(&values::short_text(&name)?, &values::short_text(&value)?)
    };
    if let Some(pairs) = headers.as_array() {
        return pairs
            .iter::<Object<'js>>()
            .try_for_each(|pair| pair.and_then(|pair| add(pair.get(0)?, pair.get(1)?)));
    }
    let table = headers
        .as_object()
        .ok_or_else(|| values::expected("an object for `headers`", headers))?;
    table
        .props::<rquickjs::String<'js>, Value<'js>>()
        .try_for_each(|entry| entry.and_then(|(name, value)| add(name.into_value(), value)))
}

fn send<'js>(host: &Host<'js>, request: Request, follows: bool, waiting: Waiting<'js>) {
    let (link, mut fetches) = (&host.link, host.fetches.borrow_mut());
    fetches.last_id += 1;
    let (id, places) = (fetches.last_id, fetches.places.clone());
    fetches.waiting.insert(id, waiting);
    let (client, limits, wake) = (link.client.clone(), link.limits.clone(), link.wake.clone());
    let task = async move {
        let _place = places.acquire().await;
        // Boxed, so that a request that is still waiting for its place is small.
        let exchange = Box::pin(async {
            Answer::read(client.send(request, |_| follows).await?, &limits).await
        });
        let _ = wake.send(Wake::Fetched(id, exchange.await.map(Box::new)));
    };
    while fetches.tasks.try_join_next().is_some() {}
    fetches.tasks.spawn_on(task, &link.tokio);
}

/// Settles the promise of a request that has ended.
pub(super) fn settle<'js>(
    ctx: &Ctx<'js>,
    host: &Host<'js>,
    id: u64,
    answer: std::result::Result<Box<Answer>, String>,
) -> Result<()> {
    let Some(waiting) = host.fetches.borrow_mut().waiting.remove(&id) else {
        return Ok(());
    };
    match answer {
        Ok(answer) => waiting
            .resolve
            .call((answer.into_object(ctx, &host.link.limits)?,)),
        Err(cause) => {
            if let Some(error) = waiting.error.as_object() {
                error.set("message", format!("fetch failed: {cause}"))?;
            }
            waiting.reject.call((waiting.error,))
        }
    }
}
