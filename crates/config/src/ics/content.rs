//! The lines and nesting of an iCalendar file.

use std::ops::Range;

use super::Flaw;
use crate::Diagnostic;

const MAX_DEPTH: usize = 64;

/// The properties of an event that bear on its days. Others are not kept.
const REPEATABLE: [&str; 4] = ["RRULE", "RDATE", "EXDATE", "EXRULE"];
const SINGLE: [&str; 7] = [
    "SUMMARY",
    "UID",
    "STATUS",
    "DTSTART",
    "DTEND",
    "DURATION",
    "RECURRENCE-ID",
];

/// `NAME;PARAMETERS:VALUE`, unfolded.
pub(super) struct Line {
    /// In uppercase.
    name: String,
    parameters: String,
    pub(super) value: String,
    span: Range<usize>,
}

impl Line {
    fn new(text: &str, span: Range<usize>) -> Option<Self> {
        let mut quoted = false;
        let (head, value) = text.split_once(|character| {
            quoted ^= character == '"';
            character == ':' && !quoted
        })?;
        let (name, parameters) = head.split_once(';').unwrap_or((head, ""));
        Some(Self {
            name: name.trim().to_ascii_uppercase(),
            parameters: parameters.into(),
            value: value.trim().into(),
            span,
        })
    }

    pub(super) fn parameter(&self, wanted: &str) -> Option<&str> {
        let mut pairs = self
            .parameters
            .split(';')
            .filter_map(|pair| pair.split_once('='));
        let (_, value) = pairs.find(|(name, _)| name.eq_ignore_ascii_case(wanted))?;
        Some(value.trim_matches('"'))
    }

    /// The value without its escapes.
    pub(super) fn text(&self) -> String {
        let mut characters = self.value.chars();
        std::iter::from_fn(|| match characters.next()? {
            '\\' => characters.next().map(|next| {
                if matches!(next, 'n' | 'N') {
                    '\n'
                } else {
                    next
                }
            }),
            plain => Some(plain),
        })
        .collect()
    }

    pub(super) fn flaw(&self, message: impl Into<String>) -> Flaw {
        Flaw(Diagnostic::error(message), self.span.clone())
    }
}

pub(super) struct Component {
    pub(super) begin: Line,
    lines: Vec<Line>,
}

impl Component {
    pub(super) fn all(&self, name: &'static str) -> impl Iterator<Item = &Line> {
        self.lines.iter().filter(move |line| line.name == name)
    }

    pub(super) fn get(&self, name: &'static str) -> Option<&Line> {
        self.all(name).next()
    }

    fn is(&self, kind: &str) -> bool {
        self.begin.value.eq_ignore_ascii_case(kind)
    }
}

#[derive(Default)]
pub(super) struct Calendar {
    pub(super) events: Vec<Component>,
    /// The zone in which the calendar is meant to be shown.
    pub(super) zone: Option<String>,
}

pub(super) fn read(text: &str) -> Result<Calendar, Flaw> {
    let mut calendar = Calendar::default();
    let mut open: Vec<Component> = Vec::new();
    for (content, span) in unfolded(text) {
        let expected = |what: &str| {
            let found: String = content.chars().take(60).collect();
            Flaw(
                Diagnostic::error(format!("expected {what}, found `{found}`")),
                span.clone(),
            )
        };
        if open.is_empty() && !content.trim().eq_ignore_ascii_case("BEGIN:VCALENDAR") {
            return Err(expected("`BEGIN:VCALENDAR`"));
        }
        let Some(line) = Line::new(&content, span.clone()) else {
            if text[span.end..].trim().is_empty() {
                break;
            }
            return Err(expected("a line of the form `NAME:VALUE`"));
        };
        let depth = open.len();
        match (line.name.as_str(), open.last_mut()) {
            ("BEGIN", _) if depth == MAX_DEPTH => {
                return Err(line.flaw(format!("nested deeper than the limit of {MAX_DEPTH}")));
            }
            ("BEGIN", _) => open.push(Component {
                begin: line,
                lines: Vec::new(),
            }),
            ("END", Some(inner)) if !inner.is(&line.value) => {
                return Err(expected(&format!("`END:{}`", inner.begin.value)));
            }
            ("END", _) => calendar
                .events
                .extend(open.pop().filter(|ended| ended.is("VEVENT"))),
            ("X-WR-TIMEZONE", _) => calendar.zone = Some(line.value),
            (name, Some(event)) if event.is("VEVENT") => {
                let single = SINGLE.into_iter().find(|known| *known == name);
                if single.is_some_and(|name| event.get(name).is_some()) {
                    return Err(line.flaw(format!("`{name}` is given twice in one event")));
                }
                if single.is_some() || REPEATABLE.contains(&name) {
                    event.lines.push(line);
                }
            }
            _ => {}
        }
    }
    let Some(unclosed) = open.last() else {
        return Ok(calendar);
    };
    let message = format!(
        "the file ends before this `BEGIN` has its `END:{}`",
        unclosed.begin.value
    );
    let Flaw(error, span) = unclosed.begin.flaw(message);
    Err(Flaw(
        error.with_help("it may have been cut short: fetch it again"),
        span,
    ))
}

/// Each line that is not blank, joined with those that continue it, and where it was written.
fn unfolded(text: &str) -> impl Iterator<Item = (String, Range<usize>)> {
    let lines = text.split(['\r', '\n']).scan(0, |next, line| {
        let start = *next;
        *next += line.len() + 1;
        Some((line, start..start + line.len()))
    });
    let mut lines = lines.filter(|(line, _)| !line.is_empty()).peekable();
    std::iter::from_fn(move || {
        let (first, mut span) = lines.next()?;
        let mut content = first.trim_start_matches('\u{feff}').to_owned();
        while let Some((more, place)) = lines.next_if(|(line, _)| line.starts_with([' ', '\t'])) {
            content.push_str(&more[1..]);
            span.end = place.end;
        }
        Some((content, span))
    })
    .filter(|(content, _)| !content.trim().is_empty())
}
