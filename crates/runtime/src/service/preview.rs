//! What a schedule means, before any job has it.

use std::ops::Range;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use tocsin_api::{Fault, Preview, PreviewRequest, Texts, words};

use tocsin_schedule::{Error, Parser, Schedule, Warning, find_zone, parse_duration};

use crate::service::{Result, ServiceError, View};

const DEFAULT_COUNT: usize = 10;
const MAX_COUNT: usize = 1000;
const MAX_MEMBERS: usize = 100;

impl View {
    /// Explains a schedule.
    pub async fn preview_schedule(&self, request: PreviewRequest) -> Result<Preview> {
        let (host_zone, after) = (
            self.service.host_zone.clone(),
            request.after.unwrap_or(self.service.now()),
        );
        self.service
            .blocking(move || answer(request, host_zone, after))
            .await
    }
}

fn answer(request: PreviewRequest, host_zone: TimeZone, after: Timestamp) -> Result<Preview> {
    let count = request.count.unwrap_or(DEFAULT_COUNT);
    if count > MAX_COUNT {
        return Err(ServiceError::invalid(
            "/count",
            format!("expected at most {MAX_COUNT}, found {count}"),
        ));
    }
    let parser = parser(&request)?.host_zone(host_zone);
    let (mut members, mut warnings) = (Vec::new(), Vec::new());
    for (pointer, text) in located(request.schedule)? {
        let member = parser.parse(&text).map_err(at(&pointer))?;
        let advice = member.advice(after);
        warnings.extend(
            member
                .warnings()
                .iter()
                .chain(&advice)
                .map(|warning| warning_at(&pointer, warning)),
        );
        // "Never" is an ordinary answer to this question.
        warnings.extend(
            member
                .check(after)
                .err()
                .map(|error| error_at(&pointer, &error)),
        );
        members.push(member);
    }
    let schedule = Schedule::union(members).ok_or_else(|| {
        ServiceError::invalid("/schedule", "expected a schedule, found an empty list")
    })?;
    Ok(Preview {
        sentence: schedule.describe(),
        dialect: schedule.dialect(),
        zone: words::zone_name(schedule.zone()),
        clock_changes: schedule.clock_changes(),
        warnings,
        next: schedule.after(after).take(count).map(Into::into).collect(),
    })
}

fn parser(request: &PreviewRequest) -> Result<Parser> {
    let zone = request.timezone.as_deref().map(find_zone).transpose();
    let poll_interval = request
        .poll_interval
        .as_deref()
        .map(parse_duration)
        .transpose();
    Ok(Parser::new()
        .dialect(request.dialect)
        .job_name(request.name.as_deref())
        .zone(zone.map_err(at("/timezone"))?)
        .dst_gap(request.dst_gap)
        .dst_fold(request.dst_fold)
        .poll_interval(poll_interval.map_err(at("/poll_interval"))?))
}

/// Each text, after its JSON pointer.
fn located(texts: Texts) -> Result<Vec<(String, String)>> {
    match texts {
        Texts::One(text) => Ok(vec![("/schedule".into(), text)]),
        Texts::Union(texts) if texts.len() > MAX_MEMBERS => Err(ServiceError::invalid(
            "/schedule",
            format!(
                "expected at most {MAX_MEMBERS} schedules, found {}",
                texts.len()
            ),
        )),
        Texts::Union(texts) => Ok((0..)
            .map(|index| format!("/schedule/{index}"))
            .zip(texts)
            .collect()),
    }
}

fn at(pointer: &str) -> impl Fn(Error) -> ServiceError {
    move |error| ServiceError::Invalid(error.all().map(|each| error_at(pointer, each)).collect())
}

fn error_at(pointer: &str, error: &Error) -> Fault {
    in_text(pointer, error.message(), error.help(), error.span())
}

pub(super) fn warning_at(pointer: &str, warning: &Warning) -> Fault {
    in_text(pointer, warning.message(), warning.help(), warning.span())
}

fn in_text(pointer: &str, message: &str, help: Option<&str>, span: Range<usize>) -> Fault {
    Fault {
        help: help.map(Into::into),
        span: Some(span.into()),
        ..Fault::new(pointer, message)
    }
}
