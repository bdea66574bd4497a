//! The cron family: one parser, driven by a [`Grammar`] for each member.

mod days;
mod field;
mod grammar;

use self::days::{has_weekday_number, is_open};
pub(super) use self::grammar::{CASSIOPEIA, CRON};
use self::grammar::{Field, Grammar, HOUR, MINUTE, MONTH, SECOND, SUNDAY_IS_ONE};
use super::token::Token;
use crate::calendar::{Calendar, Clock, Dates, DayMatch, Times, Years, members};
use crate::describe::{self, list};
use crate::model::Parsed;
use crate::suggest::{nearest, quoted};
use crate::{Dialect, DstFold, DstGap, Error, ErrorKind, Warning};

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
    grammar.read(&grammar.fields(whole)?)
}

/// Chooses the member of the family, preferring `cron`.
pub(super) fn detect(whole: Token<'_>) -> Result<(Dialect, Parsed), Error> {
    let as_cassiopeia = |fields| Ok((Dialect::Cassiopeia, CASSIOPEIA.read(fields)?));
    let fields = match CRON.fields(whole) {
        Ok(fields) => fields,
        Err(error) => {
            let fields = CASSIOPEIA.fields(whole).map_err(|_| error)?;
            if fields.day.text == "?" || fields.weekday.text == "?" {
                return Err(whole
                    .error(ErrorKind::Unsupported, "seven fields with a `?` are Quartz's form, which is not supported")
                    .with_help("write `*` for `?`, or name the dialect `cassiopeia`; 1 is Sunday there too, and the default zone is UTC"));
            }
            return Ok((Dialect::Cassiopeia, CASSIOPEIA.read(&fields)?));
        }
    };
    match CRON.calendar(&fields) {
        Ok(calendar) => {
            refuse_two_readings(&fields, &calendar)?;
            Ok((Dialect::Cron, calendar.into()))
        }
        Err(error) if fields.second.is_some() => as_cassiopeia(&fields).map_err(|_: Error| error),
        Err(error) => Err(error),
    }
}

/// Six fields with a `?` are as likely to be Quartz's, which numbers the weekdays differently.
fn refuse_two_readings(fields: &Fields<'_>, as_cron: &Calendar) -> Result<(), Error> {
    if fields.second.is_some()
        && fields.day.text == "?"
        && has_weekday_number(fields.weekday)
        && let Ok(as_quartz) = (Grammar {
            weekday: SUNDAY_IS_ONE,
            ..CRON
        })
        .calendar(fields)
    {
        let message = format!(
            "this could mean two things: in cron, {}; in Quartz, {}",
            describe::calendar(as_cron),
            describe::calendar(&as_quartz)
        );
        let help = "write the weekdays as names, such as `MON`, or name the dialect";
        return Err(fields
            .weekday
            .error(ErrorKind::Ambiguous, message)
            .with_help(help));
    }
    Ok(())
}

pub(super) fn nearest_macro(grammar: &Grammar, name: &str) -> Option<&'static str> {
    nearest(name, grammar.macros.iter().map(|(name, _)| *name))
}

impl Grammar {
    fn fields<'a>(&self, whole: Token<'a>) -> Result<Fields<'a>, Error> {
        let expression = if whole.text.starts_with('@') {
            self.expand(whole)?
        } else {
            whole
        };
        let mut words = [whole; 8];
        let mut count = 0;
        for (slot, word) in words.iter_mut().zip(expression.words()) {
            *slot = word;
            count += 1;
        }
        let (second, [minute, hour, day, month, weekday], year) = match words[..count] {
            [a, b, c, d, e] if self.optional_seconds => (None, [a, b, c, d, e], None),
            [second, a, b, c, d, e] => (Some(second), [a, b, c, d, e], None),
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
        let (counts, order) = if self.optional_seconds {
            ("5 or 6", "[second] minute hour day month weekday")
        } else {
            ("6 or 7", "second minute hour day month weekday [year]")
        };
        let help = match found {
            5 => format!(
                "seconds come first: {}",
                quoted(&format!("0 {}", whole.text))
            ),
            7 => "only the `cassiopeia` dialect has a year field".into(),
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
        if self.weekday.min == 1 && has_weekday_number(fields.weekday) {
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
            seconds: fields.second.map_or(Ok(1), |field| SECOND.bits(field))?,
            minutes: MINUTE.bits(fields.minute)?,
            hours: HOUR.bits(fields.hour)? as u32,
        };
        let dates = Dates {
            month_days: self.month_days(fields.day)?,
            months: MONTH.bits(fields.month)? as u16,
            week_days: self.week_days(fields.weekday)?,
            years: self
                .year
                .as_ref()
                .map_or(Ok(Years::ALL), |year| years(year, fields.year))?,
            day_match: if is_open(fields.day) || is_open(fields.weekday) {
                DayMatch::Both
            } else {
                self.day_match
            },
        };
        let fold = if clock.hours == Clock::ALL_HOURS {
            DstFold::Both
        } else {
            DstFold::First
        };
        Ok(Calendar {
            dates,
            times: Times::Clock(clock),
            gap: DstGap::Shift,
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
    for item in written.split(b',') {
        for year in field.run(item)?.values() {
            chosen[(year - field.min) as usize] = true;
        }
    }
    let years = (field.min as i16..)
        .zip(chosen)
        .filter_map(|(year, chosen)| chosen.then_some(year));
    Ok(Years::Listed(years.collect()))
}
