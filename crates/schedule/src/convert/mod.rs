//! From one language to another, by way of the model.
//!
//! A rule is first read into [`Pattern`]s, which are plain sets of days and times. A writer then
//! covers those sets with whatever its language can say, so a result never depends on how the
//! original was spelled.

mod caveats;
mod cover;
mod pattern;
mod read;
mod write;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use self::pattern::Pattern;
use self::write::Target;
use crate::model::Rule;
use crate::schedule::Single;
use crate::{Dialect, Error, ErrorKind, Parser, Schedule, Warning};

/// The most expressions that one text may become.
const MAX_EXPRESSIONS: usize = 64;
/// The most occurrences that are written out one by one.
const MAX_LISTED: usize = 1000;

/// A schedule in another language. Made by [`Schedule::convert`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Conversion {
    /// Schedules whose union has the original's occurrences.
    pub expressions: Vec<String>,
    /// What the new language does differently, such as its rule for clock changes.
    pub warnings: Vec<Warning>,
}

/// Why there is no exact form, as the end of a sentence.
type Reason = String;

impl Schedule {
    /// Writes the schedule in the language `to`, with the same occurrences after `now`.
    ///
    /// `host_zone` is that of whoever will read the result. Another zone is written into the text
    /// where the language allows it, and is a warning where it does not. Where no exact form
    /// exists, the error gives the reason.
    ///
    /// ```
    /// use tocsin_schedule::jiff::tz::TimeZone;
    /// use tocsin_schedule::{Dialect, Schedule};
    ///
    /// let schedule: Schedule = "0 18 * * 5L".parse()?;
    /// let now = "2026-01-01T00:00Z".parse()?;
    /// let cleo = schedule.convert(Dialect::Cleo, now, &TimeZone::UTC)?;
    /// assert_eq!(cleo.expressions, ["in Jan-Dec on the last friday @18:00"]);
    /// assert!(schedule.convert(Dialect::Cassiopeia, now, &TimeZone::UTC).is_err());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn convert(
        &self,
        to: Dialect,
        now: Timestamp,
        host_zone: &TimeZone,
    ) -> Result<Conversion, Error> {
        let reader = Parser::new().dialect(to).host_zone(host_zone.clone());
        let mut whole = Conversion::default();
        for member in self.members() {
            let span = 0..member.text().len();
            let (expressions, caveats) =
                member.convert_one(to, now, &reader).map_err(|reason| {
                    let message = format!("this schedule has no exact form in `{to}`: {reason}");
                    Error::new(ErrorKind::Unsupported, span, message)
                })?;
            whole.expressions.extend(expressions);
            whole.warnings.extend(caveats);
        }
        Ok(whole)
    }

    fn convert_one(
        &self,
        to: Dialect,
        now: Timestamp,
        reader: &Parser,
    ) -> Result<(Vec<String>, Vec<Warning>), Reason> {
        let single = self.first();
        let zone = self.zone();
        let target = Target {
            dialect: to,
            now,
            zone,
            names_zone: !caveats::is_same_zone(zone, &reader.default_zone(to))
                || zone
                    .iana_name()
                    .is_some_and(|name| single.text.contains(name)),
        };
        let mut found = Vec::new();
        let mut listed = None;
        let expressions = if single.dialect == to {
            vec![single.text.trim().to_owned()]
        } else if let Some(length) = read::elapsed(single) {
            write::interval(length, &target, &mut found)?
        } else {
            self.refuse_what_is_no_time(now)?;
            let patterns = match read::patterns(single, now, &mut found) {
                Ok(patterns) => patterns,
                Err(reason) => {
                    let instants = listed.insert(self.remaining_points(now).ok_or(reason)?);
                    found.clear();
                    found.push(caveats::listed(instants.len()));
                    Pattern::of_instants(instants, zone)
                }
            };
            write::patterns(&Pattern::merged(patterns), &target)?
        };

        let in_zone = reader.clone().zone(zone.clone());
        let members = expressions.iter().map(|text| in_zone.parse(text));
        let members: Result<Vec<_>, _> = members.collect();
        let result = Self::union(members.map_err(|error| error.to_string())?);
        let result = result.ok_or("it has no occurrences left")?;
        match listed {
            Some(instants)
                if !result
                    .after(now)
                    .map(|each| each.start)
                    .eq(instants.iter().copied()) =>
            {
                return Err("a clock change repeats the wall time of one of its runs".into());
            }
            Some(_) => {}
            None => found.extend(caveats::clock_changes(single, &result, now)),
        }
        found.extend(caveats::zone(&target, &expressions));
        found.extend(caveats::last_year(single, &result));
        found.extend(caveats::overlap(&result, now));
        let locate = |caveat: caveats::Caveat| caveat.about(single);
        Ok((expressions, found.into_iter().map(locate).collect()))
    }

    fn refuse_what_is_no_time(&self, now: Timestamp) -> Result<(), Reason> {
        Err(if !self.events().is_empty() {
            "it waits for events, which only `cleo` can say"
        } else if self.at_start() {
            "it runs when a server starts, which only `crontab` can say"
        } else if self.polls_files() {
            "it runs only when files are waiting, which only `cleo` can say"
        } else if self.next_after(now).is_none() {
            "it has no occurrences left"
        } else {
            return Ok(());
        }
        .into())
    }

    /// Every occurrence after `now`, if they are few, and all points on whole seconds.
    fn remaining_points(&self, now: Timestamp) -> Option<Vec<Timestamp>> {
        if self.first().depends_on_its_start() {
            return None;
        }
        let points = self.after(now).take(MAX_LISTED + 1).map(|each| {
            (each.is_point() && each.start.subsec_nanosecond() == 0).then_some(each.start)
        });
        let points: Vec<_> = points.collect::<Option<_>>()?;
        (points.len() <= MAX_LISTED).then_some(points)
    }
}

impl Single {
    fn depends_on_its_start(&self) -> bool {
        matches!(&self.rule, Rule::Windows(windows) if !windows.is_reversible())
    }
}
