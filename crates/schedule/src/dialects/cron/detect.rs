//! Which member of the family a text belongs to.

use super::days::has_weekday_number;
use super::{CASSIOPEIA, CRON, CRONTAB, Fields, Grammar, QUARTZ, REBOOT, parse};
use crate::calendar::Calendar;
use crate::dialects::token::Token;
use crate::model::Parsed;
use crate::{Dialect, Error, ErrorKind, describe};

/// Prefers `cron`, and otherwise chooses the one member that accepts the text.
pub(in crate::dialects) fn detect(whole: Token<'_>) -> Result<(Dialect, Parsed), Error> {
    if whole.is(REBOOT) {
        return Ok((Dialect::Crontab, parse(&CRONTAB, whole)?));
    }
    let read = |grammar: &Grammar, fields: &Fields<'_>| -> Result<_, Error> {
        Ok((grammar.dialect, grammar.read(fields)?))
    };
    let fields = CRON
        .fields(whole)
        .or_else(|error| CASSIOPEIA.fields(whole).map_err(|_| error))?;
    let like_quartz = fields.day.text == "?" || fields.weekday.text == "?";
    if fields.year.is_some() {
        return read(if like_quartz { &QUARTZ } else { &CASSIOPEIA }, &fields);
    }
    let error = match CRON.calendar(&fields) {
        Ok(calendar) => {
            refuse_two_readings(&fields, &calendar)?;
            return Ok((Dialect::Cron, calendar.into()));
        }
        Err(error) if fields.second.is_none() => return Err(error),
        Err(error) => error,
    };
    read(&CASSIOPEIA, &fields)
        .or_else(|_| read(&QUARTZ, &fields))
        .map_err(|in_quartz| {
            // The dialect that understood more of the text has the more useful complaint.
            let went_further = error.kind() == ErrorKind::Unsupported
                || in_quartz.span().start > error.span().start;
            if like_quartz && went_further {
                in_quartz
            } else {
                error
            }
        })
}

/// Six fields with a `?` are as likely to be Quartz's, which numbers the weekdays differently.
fn refuse_two_readings(fields: &Fields<'_>, as_cron: &Calendar) -> Result<(), Error> {
    if fields.second.is_some()
        && fields.day.text == "?"
        && has_weekday_number(fields.weekday)
        && let Ok(as_quartz) = QUARTZ.calendar(fields)
    {
        let message = format!(
            "this could mean two things: in cron, {}; in Quartz, {}",
            describe::calendar(as_cron),
            describe::calendar(&as_quartz)
        );
        let help =
            "write the weekdays as names, such as `MON`, or name the dialect: `cron` or `quartz`";
        return Err(fields
            .weekday
            .error(ErrorKind::Ambiguous, message)
            .with_help(help));
    }
    Ok(())
}
