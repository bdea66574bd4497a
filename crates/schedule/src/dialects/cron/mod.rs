//! The cron family: one parser, driven by a [`Grammar`] for each member.

mod days;
mod detect;
mod field;
mod grammar;
mod mistakes;
pub(crate) mod plain;

use std::collections::BTreeSet;

use self::days::has_weekday_number;
pub(super) use self::detect::detect;
use self::field::Run;
pub(super) use self::grammar::{CASSIOPEIA, CRON, CRONTAB, QUARTZ};
use self::grammar::{Field, Grammar, HOUR, MINUTE, MONTH, SECOND, Seconds};
pub(crate) use self::mistakes::review;
use super::token::Token;
use crate::calendar::{Calendar, Clock, Dates, Times, Years, members};
use crate::describe::{self, list};
use crate::model::{Parsed, Rule};
use crate::suggest::{nearest, quoted};
use crate::{Dialect, Error, ErrorKind, Warning};

const REBOOT: &str = "@reboot";

/// An expression cut into its fields.
struct Fields<'a> {
    second: Option<Token<'a>>,
    minute: Token<'a>,
    hour: Token<'a>,
    day: Token<'a>,
    month: Token<'a>,
    weekday: Token<'a>,
    year: Option<Token<'a>>,
}

pub(super) fn parse(grammar: &Grammar, whole: Token<'_>) -> Result<Parsed, Error> {
    if grammar.dialect == Dialect::Crontab && whole.is(REBOOT) {
        let mut parsed = Parsed::from(Rule::Calendars(Box::default()));
        parsed.notes.at_start = true;
        return Ok(parsed);
    }
    grammar.read(&grammar.fields(whole)?)
}

pub(super) fn nearest_macro(grammar: &Grammar, name: &str) -> Option<&'static str> {
    nearest(name, grammar.macros.iter().map(|(name, _)| *name))
}

impl Grammar {
    fn fields<'a>(&self, whole: Token<'a>) -> Result<Fields<'a>, Error> {
        let is_macro = whole.text.starts_with('@');
        let expression = if is_macro { self.expand(whole)? } else { whole };
        let mut words = [whole; 8];
        let mut count = 0;
        for (slot, word) in words.iter_mut().zip(expression.words()) {
            *slot = word;
            count += 1;
        }
        let (second, [minute, hour, day, month, weekday], year) = match words[..count] {
            [a, b, c, d, e] if self.seconds != Seconds::Required => (None, [a, b, c, d, e], None),
            [second, a, b, c, d, e] if is_macro || self.seconds != Seconds::Never => {
                (Some(second), [a, b, c, d, e], None)
            }
            [second, a, b, c, d, e, year] if self.year.is_some() => {
                (Some(second), [a, b, c, d, e], Some(year))
            }
            _ => return Err(self.wrong_field_count(whole)),
        };
        Ok(Fields {
            second,
            minute,
            hour,
            day,
            month,
            weekday,
            year,
        })
    }

    fn expand(&self, whole: Token<'_>) -> Result<Token<'static>, Error> {
        let name = whole.split_at(1).1;
        if let Some((_, fields)) = self.macros.iter().find(|(known, _)| name.is(known)) {
            return Ok(Token::whole(fields));
        }
        let help = match nearest_macro(self, name.text) {
            Some(known) => format!("did you mean `@{known}`?"),
            None if whole.is(REBOOT) => "only the `crontab` dialect has `@reboot`".into(),
            None if nearest(whole.text, [REBOOT]).is_some() => format!("did you mean `{REBOOT}`?"),
            None if self.macros.is_empty() => {
                format!("{} has no macros: midnight is `0 0 0 * * ?`", self.dialect)
            }
            None if name.words().next().is_some_and(|word| word.is("every")) => {
                "for an interval, leave out the `@`: `every 5m`".into()
            }
            None => format!(
                "use {}",
                list(
                    self.macros.iter().map(|(name, _)| format!("`@{name}`")),
                    "or"
                )
            ),
        };
        Err(whole
            .expected(format_args!("a {} macro", self.dialect))
            .with_help(help))
    }

    #[cold]
    fn wrong_field_count(&self, whole: Token<'_>) -> Error {
        let found = whole.words().count();
        let (counts, order) = match self.seconds {
            Seconds::Never => ("5", "minute hour day month weekday"),
            Seconds::Optional => ("5 or 6", "[second] minute hour day month weekday"),
            Seconds::Required => ("6 or 7", "second minute hour day month weekday [year]"),
        };
        let help = match found {
            5 => format!(
                "seconds come first: {}",
                quoted(&format!("0 {}", whole.text))
            ),
            6 => format!("the fields are: {order}; the `cron` dialect also takes seconds"),
            7 => "only the `cassiopeia` and `quartz` dialects have a year field".into(),
            _ => format!("the fields are: {order}"),
        };
        let message = format!(
            "expected {counts} fields in a {} expression, found {found}",
            self.dialect
        );
        whole.error(ErrorKind::Syntax, message).with_help(help)
    }

    fn read(&self, fields: &Fields<'_>) -> Result<Parsed, Error> {
        let calendar = self.calendar(fields)?;
        let weekdays = calendar.dates.week_days.every;
        let mut parsed = Parsed::from(calendar);
        if self.dialect == Dialect::Cassiopeia && has_weekday_number(fields.weekday) {
            let message = format!(
                "in {}, 1 is Sunday, so {} means {}",
                self.dialect,
                quoted(fields.weekday.text),
                describe::weekdays(weekdays)
            );
            let names: Vec<_> = members(weekdays)
                .filter_map(|day| self.weekday.short_name(day + 1))
                .collect();
            let help = format!(
                "names mean the same in every dialect: `{}`",
                names.join(",")
            );
            parsed
                .notes
                .warnings
                .push(Warning::new(fields.weekday.span(), message).with_help(help));
        }
        Ok(parsed)
    }

    fn calendar(&self, fields: &Fields<'_>) -> Result<Calendar, Error> {
        let clock = Clock {
            seconds: fields
                .second
                .map_or(Ok(1), |field| self.field(SECOND).bits(field))?,
            minutes: self.field(MINUTE).bits(fields.minute)?,
            hours: self.field(HOUR).bits(fields.hour)? as u32,
        };
        let dates = Dates {
            month_days: self.month_days(fields.day)?,
            months: self.field(MONTH).bits(fields.month)? as u16,
            week_days: self.week_days(fields.weekday)?,
            years: self
                .year
                .as_ref()
                .map_or(Ok(Years::ALL), |year| years(year, fields.year))?,
            day_match: self.day_match(fields.day, fields.weekday)?,
        };
        let is_starred = fields.minute.text.starts_with('*') || fields.hour.text.starts_with('*');
        let (gap, fold) = self.clock_rule.for_times(clock, is_starred);
        Ok(Calendar {
            dates,
            times: Times::Clock(clock),
            gap,
            fold,
        })
    }
}

fn years(field: &Field, written: Option<Token<'_>>) -> Result<Years, Error> {
    let Some(written) = written.filter(|written| written.text != "*") else {
        return Ok(Years::Any {
            first: field.min as i16,
            last: field.max as i16,
        });
    };
    let mut chosen = vec![false; (field.max - field.min + 1) as usize];
    let runs = written.split(b',').map(|item| field.run(item));
    // A set, so that thousands of years are not walked again for each repeat of an item.
    let runs = runs.collect::<Result<BTreeSet<_>, _>>()?;
    for year in runs.into_iter().flat_map(Run::values) {
        chosen[(year - field.min) as usize] = true;
    }
    let years = (field.min as i16..)
        .zip(chosen)
        .filter_map(|(year, chosen)| chosen.then_some(year));
    Ok(Years::Listed(years.collect()))
}
