//! When a job runs.

use jiff::Timestamp;
use tocsin_schedule::{ErrorKind, Parser, Schedule};

use super::JobContext;
use super::spec::JobSpec;
use crate::fault::Faults;
use crate::shape::Field;

/// A parser with the job's name, zone and rules, which detects the dialect.
pub(super) fn parser(spec: &JobSpec, context: &JobContext) -> Parser {
    Parser::new()
        .job_name(context.name.as_str())
        .zone(spec.timezone.value().or_else(|| context.zone.clone()))
        .host_zone(context.host_zone.clone())
        .dst_gap(spec.dst_gap.value())
        .dst_fold(spec.dst_fold.value())
        .poll_interval(spec.poll_interval.get().map(|interval| interval.0))
}

pub(super) fn resolve(
    spec: &JobSpec,
    context: &JobContext,
    faults: &mut Faults,
) -> Option<Schedule> {
    if matches!(spec.dialect, Field::Faulty) {
        return None;
    }
    let parser = parser(spec, context).dialect(spec.dialect.value());
    let texts = spec.schedule.get()?;
    let members = faults.at("schedule", |faults| {
        texts.each(faults, |text, faults| {
            let schedule = accept(parser.parse(text), faults)?;
            check_fires(&schedule, context, faults);
            Some(schedule)
        })
    });
    Schedule::union(members?)
}

/// Reports a parser's error or warnings.
pub(crate) fn accept(
    parsed: Result<Schedule, tocsin_schedule::Error>,
    faults: &mut Faults,
) -> Option<Schedule> {
    let schedule = faults.parsed(parsed)?;
    faults.warn_of(schedule.warnings());
    Some(schedule)
}

/// The passing of time alone must never make a file invalid.
pub(crate) fn check_fires(schedule: &Schedule, context: &JobContext, faults: &mut Faults) {
    let Err(error) = schedule.check(context.now) else {
        return;
    };
    let (message, help) = match error.kind() {
        ErrorKind::Past => (error.message(), error.help()),
        _ if schedule.next_after(Timestamp::UNIX_EPOCH).is_some() => {
            ("the schedule has ended", None)
        }
        _ => {
            faults.parsed::<()>(Err(error));
            return;
        }
    };
    let fault = if context.refuse_past {
        faults.error(message)
    } else {
        faults.warning(message)
    };
    fault.within(error.span()).help = help.map(Into::into);
}
