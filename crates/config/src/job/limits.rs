//! `limits`, `nice` and `umask`.

use serde_json::{Value, json};
use tocsin_engine::Limits;

use crate::fault::Faults;
use crate::shape::{Positive, Shape, Whole, expected, table};

table! {
    LimitsSpec, "`limits`" {
        /// The most memory that all the processes of an attempt may hold. What they only reserve does not count.
        memory: Memory,
        /// The most CPU time that all the processes of an attempt may use.
        cpu_time: Positive,
        /// The most files that each process may have open.
        open_files: Whole<u32, 4, { i32::MAX as i64 }>,
    }
}

impl LimitsSpec {
    pub(super) fn resolve(&self) -> Limits {
        Limits {
            memory: self.memory.get().map(|it| it.0),
            cpu_time: self.cpu_time.get().map(|it| it.0),
            open_files: self.open_files.get().map(|it| it.0),
        }
    }
}

pub(crate) type Nice = Whole<i8, -20, 19>;

/// Bytes, written as a number or with a binary unit.
pub(super) fn bytes(value: &Value) -> Option<u64> {
    let with_unit = |(unit, bits): (&str, u32)| {
        let count: u64 = value.as_str()?.strip_suffix(unit)?.trim().parse().ok()?;
        count.checked_mul(1 << bits)
    };
    let units = [("MiB", 20), ("GiB", 30), ("TiB", 40)];
    (value.as_u64()).or_else(|| units.into_iter().find_map(with_unit))
}

pub(crate) struct Memory(u64);

impl Shape for Memory {
    fn read(value: &Value, faults: &mut Faults) -> Option<Self> {
        let size = bytes(value).filter(|&bytes| bytes >= 1 << 20).map(Self);
        let what = "a size of at least \"1MiB\", such as \"512MiB\" or \"2GiB\"";
        size.or_else(|| expected(what, value, faults))
    }

    fn schema() -> Value {
        json!({ "type": ["string", "integer"], "examples": ["512MiB", "2GiB"] })
    }
}

/// Always text, since the number 27 is not the mask 027.
pub(crate) struct Umask(pub(super) u16);

impl Shape for Umask {
    fn read(value: &Value, faults: &mut Faults) -> Option<Self> {
        let digits =
            (value.as_str()).filter(|it| matches!(it.len(), 3 | 4) && !it.starts_with('+'));
        let mask = digits.and_then(|it| u16::from_str_radix(it, 8).ok());
        let mask = mask.filter(|&it| it <= 0o777).map(Self);
        mask.or_else(|| {
            expected(
                "three octal digits in quotes, such as \"027\"",
                value,
                faults,
            )
        })
    }

    fn schema() -> Value {
        json!({ "type": "string", "pattern": "^0?[0-7]{3}$", "examples": ["027", "077"] })
    }
}
