//! The everyday five-field expression of the `cron` dialect, read in one pass.
//!
//! This reader explains nothing. It gives up on whatever is wrong or unusual, and the general one
//! then starts afresh, so it must accept only what that accepts, and with the same meaning.

use super::field::Run;
use super::grammar::{CRON, DAY, Field, HOUR, MINUTE, MONTH};
use crate::calendar::{Calendar, Clock, Dates, DayMatch, MonthDays, Times, WeekDays, Years};

/// Reads numbers, short names, ranges, steps, lists and a lone `L`, with single spaces between
/// the fields. Detection takes every such text for `cron`.
#[inline]
pub(crate) fn read(text: &str) -> Option<Calendar> {
    let mut rest = Rest(text.as_bytes());
    let clock = Clock {
        seconds: 1,
        minutes: rest.field(&MINUTE)?,
        hours: rest.field(&HOUR)? as u32,
    };
    let any_day = rest.skip(b"* ");
    let month_days = if any_day {
        MonthDays::ALL
    } else if rest.skip(b"L ") {
        MonthDays {
            from_end: 1,
            ..MonthDays::default()
        }
    } else {
        MonthDays {
            numbered: rest.field(&DAY)? as u32,
            ..MonthDays::default()
        }
    };
    let months = rest.field(&MONTH)? as u16;
    let any_weekday = rest.skip_last(b"*");
    let week_days = if any_weekday {
        WeekDays::ALL
    } else {
        WeekDays {
            every: CRON.sunday_first(rest.list(&CRON.weekday)?),
            ..WeekDays::default()
        }
    };
    let (gap, fold) = CRON.clock_rule.for_times(clock, false);
    rest.0.is_empty().then_some(Calendar {
        dates: Dates {
            years: Years::ALL,
            months,
            month_days,
            week_days,
            day_match: if any_day || any_weekday {
                DayMatch::Both
            } else {
                DayMatch::Either
            },
        },
        times: Times::Clock(clock),
        gap,
        fold,
    })
}

/// The bytes that are still to be read.
struct Rest<'a>(&'a [u8]);

// Inlined, so that each field's limits and names are constants in its own copy.
impl Rest<'_> {
    #[inline(always)]
    fn skip<const N: usize>(&mut self, prefix: &[u8; N]) -> bool {
        let rest = self.0.strip_prefix(prefix);
        self.0 = rest.unwrap_or(self.0);
        rest.is_some()
    }

    #[inline(always)]
    fn skip_last<const N: usize>(&mut self, last: &[u8; N]) -> bool {
        self.0.len() == N && self.skip(last)
    }

    /// A list, and the space after it.
    #[inline(always)]
    fn field(&mut self, field: &Field) -> Option<u64> {
        if self.skip(b"* ") {
            return Some(u64::MAX << field.min & u64::MAX >> (63 - field.max));
        }
        let bits = self.list(field)?;
        self.skip(b" ").then_some(bits)
    }

    #[inline(always)]
    fn list(&mut self, field: &Field) -> Option<u64> {
        let mut bits = 0;
        loop {
            bits |= self.run(field)?.bits();
            if !self.skip(b",") {
                return Some(bits);
            }
        }
    }

    #[inline(always)]
    fn run(&mut self, field: &Field) -> Option<Run> {
        let (first, last) = if self.skip(b"*") {
            (field.min, Some(field.max))
        } else {
            let first = self.value(field)?;
            if self.skip(b"-") {
                (first, Some(self.value(field).filter(|it| *it >= first)?))
            } else {
                (first, None)
            }
        };
        let (last, step) = if self.skip(b"/") {
            let step = self.number().filter(|step| *step > 0)?;
            (last.unwrap_or(field.max), step)
        } else {
            (last.unwrap_or(first), 1)
        };
        Some(Run { first, last, step })
    }

    #[inline(always)]
    fn value(&mut self, field: &Field) -> Option<u32> {
        if let Some(number) = self.number() {
            return (field.min..=field.max).contains(&number).then_some(number);
        }
        let (&[a, b, c], rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        let name = [
            a.to_ascii_uppercase(),
            b.to_ascii_lowercase(),
            c.to_ascii_lowercase(),
        ];
        let mut names = field.names.iter();
        let index = names.position(|known| known.as_bytes().starts_with(&name))?;
        Some(field.min + index as u32)
    }

    /// One or two digits.
    #[inline(always)]
    fn number(&mut self) -> Option<u32> {
        let (number, rest) = match self.0 {
            [tens @ b'0'..=b'9', ones @ b'0'..=b'9', rest @ ..] => {
                ((tens - b'0') * 10 + (ones - b'0'), rest)
            }
            [ones @ b'0'..=b'9', rest @ ..] => (ones - b'0', rest),
            _ => return None,
        };
        self.0 = rest;
        Some(number.into())
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::model::{Notes, Rule};
    use crate::{Dialect, Parser, dialects};

    /// Valid as a rule, but with values past the end and ranges that run backwards.
    fn item(rng: &mut Rng, field: &Field) -> String {
        let mut values = [(); 2].map(|()| rng.u32(field.min..=field.max));
        if rng.u8(..10) > 0 {
            values.sort_unstable();
        }
        let [first, last] = values.map(|value| match (rng.u8(..30), field.short_name(value)) {
            (0, _) => (field.max + 1).to_string(),
            (1, _) => "0".into(),
            (2..10, Some(name)) => name,
            (10..15, Some(name)) => name.to_lowercase(),
            (15..18, _) => format!("{value:02}"),
            _ => value.to_string(),
        });
        let step = rng.u32(..70);
        match rng.u8(..9) {
            0..3 => "*".into(),
            3 => format!("*/{step}"),
            4 => format!("{first}/{step}"),
            5 => format!("{first}-{last}"),
            6 => format!("{first}-{last}/{step}"),
            7 if field.max == DAY.max => "L".into(),
            _ => first,
        }
    }

    fn expression(rng: &mut Rng) -> String {
        let fields = [MINUTE, HOUR, DAY, MONTH, CRON.weekday].map(|field| {
            let items = 0..[1, 1, 1, 2, 3][rng.usize(..5)];
            let items: Vec<_> = items.map(|_| item(rng, &field)).collect();
            items.join(",")
        });
        let mut text = fields.join(" ");
        if rng.bool() {
            let at = rng.usize(..=text.len());
            let end = text.len().min(at + rng.usize(..2));
            let slip = rng.choice("0179*,-/ \t?#@:~LWna\u{e9}".chars().collect::<Vec<_>>());
            text.replace_range(
                at..end,
                &String::from_iter(slip.filter(|_| rng.u8(..8) > 0)),
            );
        }
        text
    }

    #[test]
    fn whatever_it_reads_the_general_reader_detects_and_reads_alike() {
        let mut rng = Rng::with_seed(1);
        let (mut accepted, parser) = (0, Parser::new());
        for text in (0..40_000).map(|_| expression(&mut rng)) {
            let Some(calendar) = read(&text) else {
                continue;
            };
            accepted += 1;
            let (dialect, detected) = dialects::detect(&text, &parser).expect(&text);
            assert_eq!(dialect, Dialect::Cron, "{text}");
            let named = dialects::parse(dialect, &text, &parser).expect(&text);
            for parsed in [detected, named] {
                let Rule::Calendars(general) = parsed.rule else {
                    panic!("{text} is no calendar");
                };
                assert_eq!(*general, *std::slice::from_ref(&calendar), "{text}");
                assert_eq!((parsed.zone, parsed.notes), (None, Notes::default()));
            }
        }
        assert!(accepted > 10_000, "only {accepted} were read");
    }

    #[test]
    fn everyday_expressions_do_not_need_the_general_reader() {
        for text in ["*/5 9-17 * * MON-fri", "5,20 0 1,15 JAN-Jun *", "0 0 L * *"] {
            assert!(read(text).is_some(), "{text}");
        }
    }
}
