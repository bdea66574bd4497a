//! Counting what a store does, so that tests can bound it without a clock.

use std::ops::{AddAssign, Sub};

use crate::driver::{Access, Value};

/// Declares [`Work`], and how two of them are combined count by count.
macro_rules! work {
    ($($(#[$doc:meta])* $count:ident,)+) => {
        /// What transactions have done, whether or not they were committed. Subtract two to get what came between.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        #[non_exhaustive]
        pub struct Work {
            $($(#[$doc])* pub $count: u64,)+
        }

        impl Work {
            fn combine(self, other: Self, with: impl Fn(u64, u64) -> u64) -> Self {
                Self { $($count: with(self.$count, other.$count),)+ }
            }
        }
    };
}

work! {
    /// Reading and writing ones alike.
    transactions,
    /// A batch is one on PostgreSQL, and one for each of its rows on SQLite.
    statements,
    /// Rows that queries returned.
    rows_read,
    /// The size of their values.
    bytes_read,
    /// Rows that statements other than queries added, changed or deleted.
    rows_written,
    /// The size of those statements' parameters.
    bytes_written,
    /// Steps of SQLite's virtual machine, which also show a scan that returns nothing. None on PostgreSQL.
    steps,
}

impl Work {
    pub(crate) fn count_row(&mut self, values: &[Value<'_>]) {
        self.rows_read += 1;
        self.bytes_read += size(values);
    }

    pub(crate) fn count_change(&mut self, params: &[Value<'_>], rows: u64) {
        self.statements += 1;
        self.rows_written += rows;
        self.bytes_written += size(params);
    }
}

fn size(values: &[Value<'_>]) -> u64 {
    let size = |value: &Value<'_>| match value {
        Value::Null => 0,
        Value::Integer(_) => size_of::<i64>(),
        Value::Text(text) => text.len(),
        Value::Bytes(bytes) => bytes.len(),
        Value::Integers(numbers) => numbers.iter().flatten().count() * size_of::<i64>(),
        Value::Texts(texts) => texts.iter().flatten().map(|text| text.len()).sum(),
    };
    values.iter().map(size).sum::<usize>() as u64
}

impl AddAssign for Work {
    fn add_assign(&mut self, other: Self) {
        *self = self.combine(other, u64::saturating_add);
    }
}

impl Sub for Work {
    type Output = Self;

    fn sub(self, earlier: Self) -> Self {
        self.combine(earlier, u64::saturating_sub)
    }
}

/// The work of one store.
#[derive(Default)]
pub(crate) struct Meter {
    pub(crate) total: Work,
    pub(crate) largest_write: Work,
}

impl Meter {
    pub(crate) fn count_transaction(&mut self, access: Access, mut work: Work) {
        work.transactions = 1;
        self.total += work;
        if access != Access::Read {
            self.largest_write = self.largest_write.combine(work, u64::max);
        }
    }
}
