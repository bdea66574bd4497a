//! The two day fields, with their special items.

use super::grammar::{DAY, Grammar};
use crate::calendar::{MonthDays, WeekDays};
use crate::dialects::token::Token;
use crate::suggest::quoted;
use crate::{Error, ErrorKind};

/// Whether a day field leaves the choice to the other.
pub(super) fn is_open(field: Token<'_>) -> bool {
    matches!(field.text, "*" | "?")
}

/// Whether a weekday field depends on how the days are numbered, which `*/2` does not.
pub(super) fn has_weekday_number(field: Token<'_>) -> bool {
    field.split(b',').any(|item| {
        item.cut(b'/')
            .0
            .cut(b'#')
            .0
            .text
            .bytes()
            .any(|byte| byte.is_ascii_digit())
    })
}

/// What comes before a final `letter`, in any case.
fn before_suffix(item: Token<'_>, letter: u8) -> Option<Token<'_>> {
    let last = item.text.as_bytes().last()?;
    last.eq_ignore_ascii_case(&letter)
        .then(|| item.split_at(item.text.len() - 1).0)
}

impl Grammar {
    pub(super) fn month_days(&self, field: Token<'_>) -> Result<MonthDays, Error> {
        if is_open(field) {
            return Ok(MonthDays::ALL);
        }
        let mut days = MonthDays::default();
        for item in field.split(b',') {
            if item.is("L") {
                self.allow_special(item)?;
                days.last = true;
            } else if before_suffix(item, b'W')
                .is_some_and(|day| day.is("L") || day.number().is_some())
            {
                let message = format!(
                    "{} has no `W` (nearest weekday), found {}",
                    self.dialect,
                    quoted(item.text)
                );
                return Err(item
                    .error(ErrorKind::Unsupported, message)
                    .with_help("name a day of the month, or weekdays such as `MON-FRI`"));
            } else {
                days.numbered |= DAY.run(item)?.bits() as u32;
            }
        }
        Ok(days)
    }

    pub(super) fn week_days(&self, field: Token<'_>) -> Result<WeekDays, Error> {
        if is_open(field) {
            return Ok(WeekDays::ALL);
        }
        let mut days = WeekDays::default();
        for item in field.split(b',') {
            if let (weekday, Some(nth)) = item.cut(b'#') {
                self.allow_special(item)?;
                let weekday = self.one_weekday(weekday)?;
                match nth.number() {
                    Some(nth @ 1..=5) => days.nth[nth as usize - 1] |= weekday,
                    _ => return Err(nth.out_of_range("a number from 1 to 5 after `#`")),
                }
            } else if let Some(weekday) =
                before_suffix(item, b'L').filter(|day| !self.is_stray_word(*day))
            {
                self.allow_special(item)?;
                if weekday.text.is_empty() {
                    return Err(item
                        .error(ErrorKind::Ambiguous, "a lone `L` in the weekday field could mean two things")
                        .with_help("write `5L` for the last Friday of the month, or `SAT` for the last day of the week"));
                }
                days.last |= self.one_weekday(weekday)?;
            } else {
                days.every |= self.sunday_first(self.weekday.run(item)?.bits());
            }
        }
        Ok(days)
    }

    /// Whether these are letters that name no weekday, so that an `L` after them is just one more.
    fn is_stray_word(&self, token: Token<'_>) -> bool {
        !token.text.is_empty()
            && token.text.bytes().all(|byte| byte.is_ascii_alphabetic())
            && self.weekday.named(token).is_none()
    }

    fn one_weekday(&self, token: Token<'_>) -> Result<u8, Error> {
        if token.text.contains(['-', '/', '*']) {
            return Err(token
                .expected("one weekday before `#` or `L`")
                .with_help("list each, as in `MON#1,TUE#1` or `1L,2L`"));
        }
        Ok(self.sunday_first(1 << self.weekday.value(token)?))
    }

    /// From this dialect's weekday numbers to the model's.
    fn sunday_first(&self, bits: u64) -> u8 {
        let bits = bits >> self.weekday.min;
        (bits | bits >> 7) as u8 & WeekDays::ALL.every
    }

    fn allow_special(&self, item: Token<'_>) -> Result<(), Error> {
        if self.special_days {
            return Ok(());
        }
        let message = format!(
            "{} has no `L` or `#`, found {}",
            self.dialect,
            quoted(item.text)
        );
        Err(item
            .error(ErrorKind::Unsupported, message)
            .with_help("the `cron` dialect has both, and numbers Sunday 0"))
    }
}
