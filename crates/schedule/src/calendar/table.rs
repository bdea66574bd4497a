//! A zone's stretches in this century, found in constant time.

use std::ops::Range;

use jiff::tz::TimeZone;

use super::stretch::Stretch;

/// From 2000 to 2100.
const CENTURY: Range<i64> = 946_684_800..4_102_444_800;
/// 48 days, which seldom hold two clock changes.
const BUCKET: usize = 1 << 22;

/// About 10 KiB for a zone with summer time.
pub(super) struct Table {
    /// In order, with no holes.
    stretches: Box<[Stretch]>,
    /// The index of the stretch in which each bucket of the century starts.
    buckets: Box<[u16]>,
}

impl Table {
    pub(super) fn new(zone: &TimeZone) -> Self {
        let first = Stretch::containing(zone, CENTURY.start);
        let next = |last: &Stretch| Stretch::containing(zone, last.instants.end);
        let stretches: Box<[_]> = std::iter::successors(first, next)
            .take_while(|stretch| stretch.instants.start < CENTURY.end)
            .take(u16::MAX.into())
            .collect();
        let index = |at| stretches.partition_point(|stretch| stretch.instants.end <= at) as u16;
        Self {
            buckets: CENTURY.step_by(BUCKET).map(index).collect(),
            stretches,
        }
    }

    /// The stretch that holds `instant`, if the table reaches it.
    #[inline]
    pub(super) fn get(&self, instant: i64) -> Option<&Stretch> {
        let bucket = usize::try_from((instant - CENTURY.start).div_euclid(BUCKET as i64)).ok()?;
        let index = usize::from(*self.buckets.get(bucket)?);
        let has_ended = |stretch: &Stretch| stretch.instants.end <= instant;
        // The first step is arithmetic, since a branch on it could not be predicted.
        let index = index + usize::from(has_ended(self.stretches.get(index)?));
        self.stretches[index..].iter().find(|it| !has_ended(it))
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;
    use jiff::tz::TimeZoneDatabase;

    use super::*;
    use crate::calendar::Zone;

    #[test]
    fn agrees_with_jiff_in_every_zone_at_every_change_and_in_far_years() {
        let mut rng = fastrand::Rng::with_seed(1);
        let database = TimeZoneDatabase::bundled();
        let mut zones: Vec<_> = database
            .available()
            .map(|name| database.get(name.as_str()).unwrap())
            .collect();
        assert!(zones.len() > 500);
        // Its two changes fall in one bucket.
        zones.push(TimeZone::posix("AAA3BBB,J100,J103").unwrap());
        for rules in zones {
            let (table, zone) = (Table::new(&rules), Zone::from(rules.clone()));
            let edges = table.stretches.iter().map(|it| it.instants.end);
            let edges = edges.chain([CENTURY.start, CENTURY.end]);
            let all_time = Timestamp::MIN.as_second()..Timestamp::MAX.as_second();
            let scattered = (0..40).flat_map(|_| [rng.i64(CENTURY), rng.i64(all_time.clone())]);
            for instant in edges.flat_map(|edge| [edge - 1, edge]).chain(scattered) {
                let found = zone.stretch(instant);
                assert_eq!(found, Stretch::containing(&rules, instant), "{rules:?}");
                assert!(table.get(instant).is_some() || !CENTURY.contains(&instant));
                let offset = Timestamp::from_second(instant).map(|at| rules.to_offset(at));
                assert_eq!(
                    found.map(|stretch| stretch.offset),
                    offset.ok().map(|offset| offset.seconds().into()),
                    "{rules:?} at {instant}"
                );
            }
        }
    }
}
