//! A time zone as the searches read it.

use std::fmt;
use std::ops::Deref;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use jiff::tz::TimeZone;

use super::stretch::Stretch;
use super::table::Table;

/// More than the database has names. A program that keeps inventing zones gets no more tables.
const MOST_SHARED: usize = 1024;

/// Kept for good, so that a short-lived schedule does not pay for a table each time.
static SHARED: Mutex<Vec<Arc<Rules>>> = Mutex::new(Vec::new());

/// A [`TimeZone`], with a table of its stretches that all schedules in it share. `None` is UTC.
#[derive(Clone)]
pub(crate) struct Zone(Option<Arc<Rules>>);

struct Rules {
    zone: TimeZone,
    /// Filled by the first search. Only a shared zone has one.
    table: Option<OnceLock<Table>>,
}

impl Zone {
    pub(crate) const UTC: Self = Self(None);

    pub(super) fn is_utc(&self) -> bool {
        self.0.is_none()
    }

    /// The stretch that holds `instant`. `None` outside the range of a timestamp.
    #[inline]
    pub(super) fn stretch(&self, instant: i64) -> Option<Stretch> {
        match self.table().and_then(|table| table.get(instant)) {
            Some(stretch) => Some(stretch.clone()),
            None => Stretch::containing(self, instant),
        }
    }

    #[inline]
    fn table(&self) -> Option<&Table> {
        let Rules { zone, table } = self.0.as_deref()?;
        Some(table.as_ref()?.get_or_init(|| Table::new(zone)))
    }

    fn among(shared: &mut Vec<Arc<Rules>>, zone: TimeZone) -> Self {
        // Equality alone takes a zone's aliases for the same, and names alone two of its editions.
        let is_same =
            |known: &&Arc<Rules>| known.zone == zone && known.zone.iana_name() == zone.iana_name();
        if let Some(known) = shared.iter().find(is_same) {
            return Self(Some(known.clone()));
        }
        let has_room = shared.len() < MOST_SHARED;
        let table = has_room.then(OnceLock::new);
        let rules = Arc::new(Rules { zone, table });
        if has_room {
            shared.push(rules.clone());
        }
        Self(Some(rules))
    }
}

impl From<TimeZone> for Zone {
    fn from(zone: TimeZone) -> Self {
        if zone == TimeZone::UTC {
            return Self::UTC;
        }
        let mut shared = SHARED.lock().unwrap_or_else(PoisonError::into_inner);
        Self::among(&mut shared, zone)
    }
}

impl Deref for Zone {
    type Target = TimeZone;

    fn deref(&self) -> &TimeZone {
        static UTC: TimeZone = TimeZone::UTC;
        self.0.as_ref().map_or(&UTC, |rules| &rules.zone)
    }
}

impl fmt::Debug for Zone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        TimeZone::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use jiff::tz::{Offset, TimeZoneDatabase};

    use super::*;

    #[test]
    fn a_table_is_shared_by_one_name_with_one_set_of_rules() {
        let named = |name| Zone::from(TimeZoneDatabase::bundled().get(name).unwrap());
        let [first, second, alias] = ["Asia/Kolkata", "Asia/Kolkata", "Asia/Calcutta"].map(named);
        assert!(std::ptr::eq(
            first.table().unwrap(),
            second.table().unwrap()
        ));
        assert_eq!(first.iana_name(), Some("Asia/Kolkata"));
        assert_eq!(alias.iana_name(), Some("Asia/Calcutta"));
    }

    #[test]
    fn zones_past_the_limit_are_not_kept_and_still_answer() {
        let mut shared = Vec::new();
        for seconds in 1..MOST_SHARED + 10 {
            let offset = Offset::from_seconds(seconds as i32).unwrap();
            let zone = Zone::among(&mut shared, TimeZone::fixed(offset));
            assert_eq!(zone.table().is_some(), seconds <= MOST_SHARED);
            assert_eq!(zone.stretch(1_800_000_000).unwrap().offset, seconds as i64);
        }
        assert_eq!(shared.len(), MOST_SHARED);
    }
}
