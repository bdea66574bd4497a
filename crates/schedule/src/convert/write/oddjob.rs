//! Oddjob's XML, on one line: days that are refined by points in time.

use std::time::Duration;

use jiff::civil::Date;

use super::Target;
use super::fields::{monday_first, weekday};
use crate::MAX_SCHEDULE_BYTES;
use crate::calendar::{Dates, members};
use crate::convert::Reason;
use crate::convert::cover::{ALL_WEEKDAYS, Clause, Kind, Vocabulary};
use crate::convert::pattern::Pattern;
use crate::describe::{runs, time_of_day};

const DAYS: Vocabulary = Vocabulary {
    kinds: Kind::ALL_BUT_NEAREST,
    counts_far_back: false,
    summary: "`weekly`, `monthly` and `yearly`",
};
/// Each is an element, since `interval` gives windows and counts elapsed time.
const MAX_TIMES: usize = 288;

pub(super) fn write(patterns: &[&Pattern], target: &Target<'_>) -> Result<String, Reason> {
    let mut all = Vec::new();
    for pattern in patterns {
        if pattern.times.len() > MAX_TIMES {
            return Err(format!(
                "it has more than {MAX_TIMES} times a day, and each would be an element"
            ));
        }
        let daily = |time: &u32| format!(r#"<schedules:daily at="{}"/>"#, time_of_day(*time));
        let times = list(pattern.times.iter().map(daily))?;
        let mut clauses = Vec::new();
        for clause in DAYS.cover(pattern.days)? {
            clauses.push(days(clause, &times, pattern.years.is_none())?);
        }
        let days = list(clauses)?;
        all.push(match &pattern.years {
            None => days,
            Some(years) => list(runs(years.iter().map(|year| *year as u32)).into_iter().map(
                |(first, last)| {
                    refined(
                        "date",
                        &format!(r#"from="{first}-01-01" to="{last}-12-31""#),
                        &days,
                    )
                },
            ))?,
        });
    }
    let schedule = list(all)?;
    Ok(match target.zone_name() {
        Some(name) => format!(
            r#"<scheduling:timer timeZone="{name}"><schedule>{schedule}</schedule></scheduling:timer>"#
        ),
        None => schedule,
    })
}

fn days(clause: Clause, times: &str, in_every_year: bool) -> Result<String, Reason> {
    let name = |day| weekday(day, usize::MAX).to_uppercase();
    let all_months = clause.months == Dates::ALL_MONTHS;
    let on_weekdays = |may_span: bool| {
        if clause.weekdays == ALL_WEEKDAYS {
            return Ok(times.to_owned());
        }
        let days = monday_first(clause.weekdays);
        let spans = if may_span {
            runs(days)
        } else {
            days.map(|day| (day, day)).collect()
        };
        list(
            spans
                .into_iter()
                .map(|span| refined("weekly", &ends(["on", "from", "to"], span, name), times)),
        )
    };
    let monthly = |attributes: String, inner: &str| refined("monthly", &attributes, inner);
    let in_each_month = match clause.kind {
        // A span of weekdays would straddle the edge of a month or a year.
        Kind::Weekly => on_weekdays(all_months && in_every_year)?,
        Kind::Nth | Kind::Fifth | Kind::Last => list(clause.pairs().map(|(n, day)| {
            let week = if n == 0 { "LAST".into() } else { n.to_string() };
            monthly(
                format!(r#"inWeek="{week}" onDayOfWeek="{}""#, name(day)),
                times,
            )
        }))?,
        Kind::FromEnd | Kind::FromEndOn => {
            let inner = on_weekdays(false)?;
            let day = |back| {
                if back == 0 {
                    "LAST".into()
                } else {
                    format!("-{back}")
                }
            };
            list(
                members(clause.numbers)
                    .map(|back| monthly(format!(r#"onDay="{}""#, day(back)), &inner)),
            )?
        }
        _ => {
            let inner = on_weekdays(false)?;
            let in_all_months = if clause.months.count_ones() == 1 {
                0
            } else {
                clause.numbers & ((1 << 29) - 1)
            };
            let spans = runs(members(in_all_months)).into_iter();
            let mut parts = yearly_dates(clause.months, clause.numbers & !in_all_months, &inner)?;
            if in_all_months != 0 {
                let each = spans.map(|span| {
                    monthly(
                        ends(["onDay", "fromDay", "toDay"], span, |day| day.to_string()),
                        &inner,
                    )
                });
                parts.insert(0, in_months(clause.months, list(each)?)?);
            }
            return list(parts);
        }
    };
    in_months(clause.months, in_each_month)
}

/// Month by month, since a day that a month lacks would spill into the next.
fn yearly_dates(months: u16, days: u32, inner: &str) -> Result<Vec<String>, Reason> {
    let mut dates = Vec::new();
    for month in members(months) {
        for day in members(days) {
            if (month, day) == (2, 29) {
                return Err(
                    "it runs on 29 February, which would spill into March in other years".into(),
                );
            }
            if Date::new(2001, month as i8, day as i8).is_ok() {
                dates.push(refined(
                    "yearly",
                    &format!(r#"onDate="{month:02}-{day:02}""#),
                    inner,
                ));
            }
        }
    }
    Ok(dates)
}

fn in_months(months: u16, inner: String) -> Result<String, Reason> {
    if months == Dates::ALL_MONTHS {
        return Ok(inner);
    }
    let attributes = |span| {
        ends(["inMonth", "fromMonth", "toMonth"], span, |month| {
            month.to_string()
        })
    };
    list(
        runs(members(months))
            .into_iter()
            .map(|span| refined("yearly", &attributes(span), &inner)),
    )
}

fn ends(
    [on, from, to]: [&str; 3],
    (first, last): (u32, u32),
    name: impl Fn(u32) -> String,
) -> String {
    if first == last {
        format!(r#"{on}="{}""#, name(first))
    } else {
        format!(r#"{from}="{}" {to}="{}""#, name(first), name(last))
    }
}

fn refined(element: &str, attributes: &str, inner: &str) -> String {
    format!(
        "<schedules:{element} {attributes}><refinement>{inner}</refinement></schedules:{element}>"
    )
}

/// Nesting multiplies the text, so every list checks its length as it grows.
fn list(members: impl IntoIterator<Item = String>) -> Result<String, Reason> {
    let (mut text, mut count) = (String::new(), 0);
    for member in members {
        text += &member;
        count += 1;
        if text.len() > MAX_SCHEDULE_BYTES {
            return Err(format!(
                "it would take more than {} KiB",
                MAX_SCHEDULE_BYTES / 1024
            ));
        }
    }
    Ok(match count {
        1 => text,
        _ => format!("<schedules:list><schedules>{text}</schedules></schedules:list>"),
    })
}

/// In the old vocabulary, `after` is the point at which each slot ends.
pub(super) fn interval(length: Duration) -> Result<String, Reason> {
    if !length.subsec_nanos().is_multiple_of(1_000_000) || length.as_millis() < 2 {
        return Err("its interval is not two or more whole milliseconds".into());
    }
    let (seconds, millis) = (length.as_secs(), length.subsec_millis());
    let fraction = if millis == 0 {
        String::new()
    } else {
        format!(".{millis:03}")
    };
    Ok(format!(
        r#"<after><interval interval="{:02}:{:02}:{:02}{fraction}"/></after>"#,
        seconds / 3600,
        seconds / 60 % 60,
        seconds % 60
    ))
}
