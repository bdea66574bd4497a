//! The names of both generations of Oddjob, and how to tell which one a schedule is written in.

use std::fmt::Write;

use super::suggestion;
use super::xml::{Element, escape};
use crate::{Error, ErrorKind};

const CURRENT_ONLY: [&str; 6] = [
    "daily",
    "weekly",
    "monthly",
    "yearly",
    "day-after",
    "day-before",
];
const OLD_ONLY: [&str; 6] = [
    "dayofweek",
    "dayofmonth",
    "month",
    "dayofyear",
    "dayafter",
    "occurrence",
];
const SHARED: [&str; 9] = [
    "date", "time", "interval", "count", "list", "broken", "after", "last", "now",
];
/// Elements that only say what their content is to the schedule around them.
const WRAPPERS: [&str; 6] = [
    "refinement",
    "schedule",
    "schedules",
    "breaks",
    "break",
    "alternative",
];

/// `time`, `count` and `after` mean one thing in each generation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Vocabulary {
    Old,
    Current,
    Mixed,
}

impl Vocabulary {
    /// Names that only one generation has decide; then the timer around the schedule, if any; then
    /// its style, since the old one had neither prefixes nor `<refinement>`.
    pub(super) fn of(schedule: &Element<'_>, timer: Option<Self>) -> Self {
        let (mut old, mut current, mut current_style) = (false, false, false);
        schedule.walk(&mut |element| {
            let is_time_with = |name| element.is("time") && element.attribute(name).is_some();
            let is_after = element.is("after") && element.child("schedule").is_some();
            old |= is_one_of(element, &OLD_ONLY) || is_time_with("on");
            current |= is_one_of(element, &CURRENT_ONLY) || is_time_with("toLast");
            current_style |= !element.prefix.is_empty() || element.is("refinement") || is_after;
        });
        match (old, current) {
            (true, true) => Self::Mixed,
            (true, false) => Self::Old,
            (false, true) => Self::Current,
            (false, false) => timer.unwrap_or(if current_style {
                Self::Current
            } else {
                Self::Old
            }),
        }
    }

    /// Writes a schedule in a style that is read as this vocabulary with no timer around it.
    pub(super) fn write(self, element: &Element<'_>, xml: &mut String) {
        let is_old = self == Self::Old;
        let write_children = |xml: &mut String| {
            for child in &element.children {
                match child.name.to_ascii_lowercase().as_str() {
                    "refinement" if is_old => {
                        child.children.iter().for_each(|it| self.write(it, xml))
                    }
                    "schedule" if is_old && element.is("after") => {
                        child.children.iter().for_each(|it| self.write(it, xml));
                    }
                    _ => self.write(child, xml),
                }
            }
        };
        let prefix = if is_old || is_wrapper(element) {
            ""
        } else {
            "schedules:"
        };
        let name = element.name;
        // Writing to a string cannot fail.
        let _ = write!(xml, "<{prefix}{name}");
        for attribute in &element.attributes {
            let value = escape(&attribute.value).replace("${", "$${");
            let _ = write!(xml, " {}=\"{value}\"", attribute.name);
        }
        if element.children.is_empty() {
            xml.push_str("/>");
        } else {
            xml.push('>');
            write_children(xml);
            let _ = write!(xml, "</{prefix}{name}>");
        }
    }
}

fn is_one_of(element: &Element<'_>, names: &[&str]) -> bool {
    names.iter().any(|name| element.is(name))
}

pub(super) fn is_wrapper(element: &Element<'_>) -> bool {
    is_one_of(element, &WRAPPERS)
}

pub(super) fn is_schedule(element: &Element<'_>) -> bool {
    schedule_names().any(|name| element.is(name))
}

fn schedule_names() -> impl Iterator<Item = &'static str> {
    CURRENT_ONLY.into_iter().chain(SHARED).chain(OLD_ONLY)
}

pub(super) fn not_a_schedule(element: &Element<'_>) -> Error {
    let message = format!("expected a schedule, found `<{}>`", element.name);
    let names = schedule_names().chain(["ojschedule", "timer"]);
    let help = suggestion(element.name, names).unwrap_or_else(|| {
        format!(
            "the schedules are {}, {}",
            CURRENT_ONLY.join(", "),
            SHARED.join(", ")
        )
    });
    element.error(ErrorKind::Syntax, message).with_help(help)
}

/// Refuses any attribute but `known` and `id`, and any loose text.
pub(super) fn check_attributes(element: &Element<'_>, known: &[&str]) -> Result<(), Error> {
    let name = element.name;
    let is_known = |it: &str| {
        known
            .iter()
            .chain(&["id"])
            .any(|name| name.eq_ignore_ascii_case(it))
    };
    if let Some(unknown) = element.attributes.iter().find(|it| !is_known(it.name)) {
        let message = format!("`<{name}>` has no attribute `{}`", unknown.name);
        let help = suggestion(unknown.name, known.iter().copied()).unwrap_or_else(|| match known {
            [] => "it takes none".into(),
            _ => format!("it takes {}", known.join(", ")),
        });
        return Err(
            Error::new(ErrorKind::Syntax, unknown.name_span.clone(), message).with_help(help),
        );
    }
    if !element.text.is_empty() {
        return Err(element.error(ErrorKind::Syntax, format!("`<{name}>` cannot hold text")));
    }
    Ok(())
}

/// Refuses a child that `allows` does not, and a second wrapper of one name.
pub(super) fn check_children(
    element: &Element<'_>,
    wrappers: &[&'static str],
    allows: impl Fn(&Element<'_>) -> bool,
) -> Result<(), Error> {
    let mut seen = Vec::new();
    for child in &element.children {
        let (outer, inner) = (element.name, child.name);
        match wrappers.iter().find(|name| child.is(name)) {
            Some(name) if seen.contains(&name) => {
                let message = format!("`<{outer}>` may hold only one `<{inner}>`");
                return Err(child.error(ErrorKind::Conflict, message));
            }
            Some(name) => {
                check_attributes(child, &[])?;
                seen.push(name);
            }
            None if allows(child) => {}
            None => {
                let names = wrappers.iter().copied().chain(schedule_names());
                let nearest = suggestion(inner, names.filter(|name| !child.is(name)));
                let help =
                    nearest
                        .filter(|_| !is_schedule(child))
                        .unwrap_or_else(|| match wrappers {
                            [] => "it holds nothing".into(),
                            _ => format!("it may hold `<{}>`", wrappers.join(">`, `<")),
                        });
                let message = format!("`<{outer}>` cannot hold `<{inner}>`");
                return Err(child.error(ErrorKind::Syntax, message).with_help(help));
            }
        }
    }
    Ok(())
}
