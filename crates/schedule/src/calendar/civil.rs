//! Gregorian arithmetic on day numbers, where day 0 is 1 January 1970.
//!
//! jiff's dates would do, but a search touches several months and cannot afford their range checks.

/// Seconds in a day of wall time.
pub(crate) const DAY: u32 = 86_400;

/// Whole 400-year cycles, added to a year so that it is never negative.
const YEAR_BIAS: i32 = 12_000;
/// Days from the start of the biased year 0 to day 0.
const DAY_BIAS: i32 = 719_528 + YEAR_BIAS / 400 * CYCLE_DAYS;
const CYCLE_DAYS: i32 = 146_097;
/// In a common year and in a leap year.
const DAYS_BEFORE_MONTH: [[u16; 13]; 2] = [
    [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365],
    [0, 31, 60, 91, 121, 152, 182, 213, 244, 274, 305, 335, 366],
];

#[derive(Clone, Copy)]
pub(super) struct Year {
    pub(super) number: i32,
    first_day: i32,
    is_leap: bool,
}

impl Year {
    /// Years differ only in their first weekday and their length.
    pub(super) const KINDS: u32 = 14;

    pub(super) fn new(number: i32) -> Self {
        let biased = (number + YEAR_BIAS) as u32;
        let (previous, centuries) = (biased - 1, (biased - 1) / 100);
        // The biased year 0 had one too.
        let leap_days = previous / 4 - centuries + centuries / 4 + 1;
        Self {
            number,
            first_day: (biased * 365 + leap_days) as i32 - DAY_BIAS,
            is_leap: biased.is_multiple_of(if biased.is_multiple_of(25) { 16 } else { 4 }),
        }
    }

    pub(super) fn kind(self) -> u32 {
        weekday(self.first_day) * 2 + u32::from(self.is_leap)
    }

    /// The day number on which `month` (1 to 12) starts, and its length.
    pub(super) fn month(self, month: u32) -> (i32, u32) {
        let before = self.days_before(month);
        (
            self.first_day + before as i32,
            self.days_before(month + 1) - before,
        )
    }

    fn days_before(self, month: u32) -> u32 {
        DAYS_BEFORE_MONTH[usize::from(self.is_leap)][month as usize - 1].into()
    }
}

/// The day number and the time of day of a wall time.
pub(super) fn split(wall: i64) -> (i64, u32) {
    // Unsigned division takes half the steps.
    let (bias, day) = (i64::from(DAY_BIAS), u64::from(DAY));
    let biased = (wall + bias * i64::from(DAY)) as u64;
    ((biased / day) as i64 - bias, (biased % day) as u32)
}

/// The year, month and day of a day number.
#[inline(always)]
pub(super) fn date(day: i32) -> (Year, u32, u32) {
    // A year starts less than two days from its average place, so this is right or one too many.
    let estimate = u64::from((day + DAY_BIAS + 2) as u32) * 400 / CYCLE_DAYS as u64;
    let mut year = Year::new(estimate as i32 - YEAR_BIAS);
    if day < year.first_day {
        year = Year::new(year.number - 1);
    }
    let in_year = (day - year.first_day) as u32;
    let earliest = in_year / 32 + 1;
    let month = earliest + u32::from(in_year >= year.days_before(earliest + 1));
    (year, month, in_year - year.days_before(month) + 1)
}

/// The weekday of a day number, with 0 for Sunday.
pub(super) fn weekday(day: i32) -> u32 {
    // Every 400-year cycle starts on a Saturday.
    (day + DAY_BIAS + 6) as u32 % 7
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;
    use jiff::tz::Offset;

    use super::*;

    #[test]
    fn agrees_with_jiff_over_a_whole_cycle_and_at_both_ends() {
        for day in (-1000..CYCLE_DAYS)
            .chain(-4_371_000..-4_370_000)
            .chain(2_931_000..2_932_000)
        {
            let at = Timestamp::from_second(i64::from(day) * i64::from(DAY)).unwrap();
            let known = Offset::UTC.to_datetime(at).date();
            assert_eq!(split(at.as_second()), (day.into(), 0));
            assert_eq!(split(at.as_second() - 1), (i64::from(day) - 1, DAY - 1));
            let (year, month, in_month) = date(day);
            assert_eq!(
                jiff::civil::date(year.number as i16, month as i8, in_month as i8),
                known
            );
            assert_eq!(year.month(month).1 as i8, known.days_in_month());
            assert_eq!(weekday(day) as i8, known.weekday().to_sunday_zero_offset());
        }
    }
}
