//! The `from`, `to` and `on` attributes that give an element its window.

use super::values;
use super::vocabulary::check_attributes;
use super::xml::{Attribute, Element};
use crate::windows::model::{Cycle, DAY, Day, MonthDay, Times, Until, YearDay};
use crate::{Error, ErrorKind};

/// The attributes for the start and the end, then those that set both.
type Names = &'static [&'static str];

const FROM_TO_AT: Names = &["from", "to", "at"];
const FROM_TO_ON: Names = &["from", "to", "on"];
const DAYS: Names = &["fromDay", "toDay", "onDay"];
const WEEKS: Names = &["fromWeek", "toWeek", "inWeek"];
const WEEKDAYS: Names = &["fromDayOfWeek", "toDayOfWeek", "onDayOfWeek"];
const DATES: Names = &["fromDate", "toDate", "onDate"];
const MONTHS: Names = &["fromMonth", "toMonth", "inMonth"];

type Ends<T> = (Option<T>, Option<T>);

fn ends<T: Copy>(
    element: &Element<'_>,
    names: Names,
    read: impl Fn(&Attribute<'_>) -> Result<T, Error>,
) -> Result<Ends<T>, Error> {
    let value = |name| element.attribute(name).map(&read).transpose();
    let Some(both) = names[2..]
        .iter()
        .find(|name| element.attribute(name).is_some())
    else {
        return Ok((value(names[0])?, value(names[1])?));
    };
    let mut others = names.iter().filter(|name| *name != both);
    if let Some(other) = others.find_map(|name| element.attribute(name)) {
        let message = format!(
            "`{both}` sets both ends, so `{}` cannot be given too",
            other.name
        );
        return Err(Error::new(
            ErrorKind::Conflict,
            other.name_span.clone(),
            message,
        ));
    }
    let both = value(both)?;
    Ok((both, both))
}

/// [`ends`], for an element that has no other attributes.
fn only_ends<T: Copy>(
    element: &Element<'_>,
    names: Names,
    read: impl Fn(&Attribute<'_>) -> Result<T, Error>,
) -> Result<Ends<T>, Error> {
    check_attributes(element, names)?;
    ends(element, names, read)
}

pub(super) fn daily(element: &Element<'_>) -> Result<Cycle, Error> {
    only_ends(element, FROM_TO_AT, values::time).map(times_of_day)
}

pub(super) fn old_time(element: &Element<'_>) -> Result<Cycle, Error> {
    only_ends(element, &["from", "to", "on", "at"], values::time).map(times_of_day)
}

fn times_of_day(ends: Ends<i64>) -> Cycle {
    let (from, to) = match ends {
        // With no start, "to midnight" is the whole day rather than no time at all.
        (None, Some(0)) => (0, DAY),
        (from, to) => (from.unwrap_or(0), to.unwrap_or(DAY)),
    };
    Cycle::Daily { from, to }
}

pub(super) fn once(element: &Element<'_>) -> Result<Times, Error> {
    check_attributes(element, &["from", "to", "at", "toLast"])?;
    let (from, to) = ends(element, FROM_TO_AT, values::time)?;
    let to = match (to, element.attribute("toLast")) {
        (Some(0), None) if from.is_none() => Until::Time(DAY),
        (Some(to), None) => Until::Time(to),
        (None, Some(to)) => Until::TimeOnLastDay(values::time(to)?),
        (None, None) => Until::ParentEnds,
        (Some(_), Some(to)) => {
            let message = "the end is already set, so `toLast` cannot be given too";
            return Err(Error::new(
                ErrorKind::Conflict,
                to.name_span.clone(),
                message,
            ));
        }
    };
    Ok(Times { from, to })
}

pub(super) fn weekly(element: &Element<'_>) -> Result<Cycle, Error> {
    let (from, to) = only_ends(element, FROM_TO_ON, values::weekday)?;
    Ok(Cycle::Weekly {
        from: from.unwrap_or(0),
        to: to.unwrap_or(6),
    })
}

pub(super) fn monthly(element: &Element<'_>) -> Result<Cycle, Error> {
    check_attributes(element, &[DAYS, WEEKS, WEEKDAYS].concat())?;
    let days = ends(element, DAYS, values::month_day)?;
    let weeks = ends(element, WEEKS, values::week)?;
    let weekdays = ends(element, WEEKDAYS, values::weekday)?;
    let end = |day, week, weekday| match (day, week, weekday) {
        (Some(day), _, _) => Ok(Some(MonthDay::Number(day))),
        (None, Some(week), Some(weekday)) => Ok(Some(MonthDay::Weekday { week, weekday })),
        (None, week, None) => Ok(week.map(MonthDay::Week)),
        (None, None, Some(_)) => Err(element
            .error(
                ErrorKind::Ambiguous,
                "a weekday of the month needs its week",
            )
            .with_help("add `inWeek=\"FIRST\"`, or use `<weekly>` for every such day")),
    };
    Ok(days_of_month((
        end(days.0, weeks.0, weekdays.0)?,
        end(days.1, weeks.1, weekdays.1)?,
    )))
}

pub(super) fn old_day_of_month(element: &Element<'_>) -> Result<Cycle, Error> {
    let read = |attribute: &Attribute<'_>| values::month_day(attribute).map(MonthDay::Number);
    only_ends(element, FROM_TO_ON, read).map(days_of_month)
}

fn days_of_month((from, to): Ends<MonthDay>) -> Cycle {
    Cycle::Monthly {
        from: from.unwrap_or(MonthDay::Number(1)),
        to: to.unwrap_or(MonthDay::Number(0)),
    }
}

pub(super) fn yearly(element: &Element<'_>) -> Result<Cycle, Error> {
    check_attributes(element, &[DATES, MONTHS].concat())?;
    let dates = ends(element, DATES, values::year_day)?;
    Ok(days_of_year(dates, ends(element, MONTHS, values::month)?))
}

pub(super) fn old_month(element: &Element<'_>) -> Result<Cycle, Error> {
    let months = only_ends(element, &["from", "to", "on", "in"], values::month)?;
    Ok(days_of_year((None, None), months))
}

pub(super) fn old_day_of_year(element: &Element<'_>) -> Result<Cycle, Error> {
    Ok(days_of_year(
        only_ends(element, FROM_TO_ON, values::year_day)?,
        (None, None),
    ))
}

fn days_of_year(dates: Ends<YearDay>, months: Ends<i8>) -> Cycle {
    let in_month = |month, day| YearDay { month, day };
    Cycle::Yearly {
        from: dates.0.unwrap_or(in_month(months.0.unwrap_or(1), 1)),
        to: dates.1.unwrap_or(in_month(months.1.unwrap_or(12), 0)),
    }
}

pub(super) fn dates(element: &Element<'_>) -> Result<Ends<Day>, Error> {
    match only_ends(element, FROM_TO_ON, values::date)? {
        (Some(from), Some(to)) if to < from => {
            Err(element.error(ErrorKind::Conflict, "`to` is an earlier date than `from`"))
        }
        ends => Ok(ends),
    }
}
