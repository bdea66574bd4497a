//! Checking and storing what a worker says of itself.

use std::time::Duration;

use tocsin_api::workers::{Registered, Registration, Sizes, WorkerId};
use tocsin_config::parse_label;
use tocsin_engine::{JobName, earlier};
use tocsin_store::{Abilities, FoundWorker};

use super::key_of;
use crate::service::{Caller, ErrorKind, Result, Service, ServiceError};
use crate::workers::{Rejection, reboot_jobs};

const MAX_TEXT_BYTES: usize = 255;
const SHORTEST_KEY: usize = 32;

/// A worker's registration is read at each of its requests.
const MAX_HANDLERS: usize = 1000;
const MAX_WORDS: usize = 256;
const MAX_GLOBS: usize = 64;

/// How many workers of one token may have been in contact within the last [`RECENT`].
const MAX_WORKERS: usize = 10_000;
const RECENT: Duration = Duration::from_hours(24);

fn check_text(pointer: &str, text: &str, least: usize) -> Result<()> {
    if (least..=MAX_TEXT_BYTES).contains(&text.len()) && !text.contains(char::is_control) {
        return Ok(());
    }
    let message = format!("expected {least} to {MAX_TEXT_BYTES} bytes, and no control character");
    Err(ServiceError::invalid(pointer, message))
}

fn check_list<'a, T>(
    pointer: &str,
    list: impl IntoIterator<Item = &'a String>,
    most: usize,
    parse: impl Fn(&str) -> Result<T, String>,
) -> Result<()> {
    let fault = list
        .into_iter()
        .enumerate()
        .find_map(|(index, text)| match index < most {
            true => parse(text).err(),
            false => Some(format!("expected at most {most}")),
        });
    fault.map_or(Ok(()), |message| {
        Err(ServiceError::invalid(pointer, message))
    })
}

fn parse_glob(text: &str) -> Result<JobName, String> {
    let name = text.replace(['*', '?'], "_").parse();
    name.map_err(|rule| format!("expected a job's name, in which `*` and `?` may stand: {rule}"))
}

fn check(registration: &Registration) -> Result<()> {
    check_text("/name", &registration.name, 1)?;
    check_text("/version", &registration.version, 0)?;
    check_text("/client", &registration.client, 0)?;
    if let Some(key) = &registration.adoption_key {
        check_text("/adoption_key", key, SHORTEST_KEY)?;
    }
    let (found, most) = (registration.max_running, Registration::MAX_RUNNING);
    if !(1..=most).contains(&found) {
        let message = format!("expected a number from 1 to {most}, found {found}");
        return Err(ServiceError::invalid("/max_running", message));
    }
    check_list(
        "/handlers",
        &registration.handlers,
        MAX_HANDLERS,
        parse_label,
    )?;
    check_list("/runs", &registration.runs, MAX_WORDS, parse_label)?;
    check_list(
        "/reads",
        registration.reads.iter().flatten(),
        MAX_WORDS,
        parse_label,
    )?;
    check_list(
        "/allow",
        registration.allow.iter().flatten(),
        MAX_GLOBS,
        parse_glob,
    )
}

pub(in crate::service) async fn register(
    service: &Service,
    caller: &Caller,
    id: WorkerId,
    registration: Registration,
) -> Result<Registered> {
    check(&registration)?;
    let (key, grant) = (key_of(caller, id)?, caller.grant().clone());
    let has_only_actions = registration.handlers.is_empty() && !registration.runs.is_empty();
    if has_only_actions && grant.labels.is_empty() && !grant.default {
        return Err(ErrorKind::Forbidden.because(format!(
            "the token {} allows only handlers, and this worker has none; make one with `--label` or `--default`",
            caller.name()
        )));
    }
    let handlers = registration.handlers.iter().map(String::as_str);
    let refused: Vec<_> = handlers.filter(|it| !grant.allows_handler(it)).collect();
    if !refused.is_empty() {
        return Err(ErrorKind::Forbidden.because(format!(
            "the token {} does not allow the handler {}; make one with `--handler`",
            caller.name(),
            refused.join(", ")
        )));
    }
    let abilities = Abilities::of(&registration, grant.clone());
    let at_start = match registration.draining {
        true => Vec::new(),
        false => {
            let abilities = abilities.clone();
            service
                .read(move |db| Ok(reboot_jobs(db, &abilities)?))
                .await?
        }
    };
    service
        .change(move |pass| {
            let ((token, id), now) = (&*key.0, pass.now());
            match pass.db().worker(token, id)? {
                FoundWorker::Left => return Err(Rejection::Unknown.into()),
                FoundWorker::Revoked => return Err(Rejection::Revoked.into()),
                FoundWorker::Unknown
                    if pass.db().workers_of(token, earlier(now, RECENT))? >= MAX_WORKERS =>
                {
                    return Err(ErrorKind::Conflict.because(format!(
                        "a token may have {MAX_WORKERS} workers that have not left and were heard of in the last day"
                    )));
                }
                FoundWorker::Unknown => pass.worker_started(&abilities, &at_start)?,
                FoundWorker::Known(_) => {}
            }
            pass.db().register_worker(token, id, &registration, &grant, now)?;
            Ok(Registered {
                now,
                labels: grant.labels,
                default: grant.default,
                limits: Sizes::LIMITS,
            })
        })
        .await
}
