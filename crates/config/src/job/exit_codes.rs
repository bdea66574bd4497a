//! `exit_codes`: what a command's exit status means.

use std::collections::BTreeSet;

use tocsin_engine::ExitCodes;

use crate::Segment;
use crate::fault::Faults;
use crate::shape::{Field, Whole, table};

type Codes = Vec<Whole<u8, 0, 255>>;

table! {
    ExitCodesSpec, "`exit_codes`" {
        /// The statuses of success. The default is 0, unless another list has that.
        success: Codes,
        /// Those that say that there was nothing to do.
        skip: Codes,
        /// Those of a failure that no retry follows.
        fatal: Codes,
    }
}

/// `None` if they mean what they do by default.
pub(super) fn resolve(spec: &ExitCodesSpec, faults: &mut Faults) -> Option<Box<ExitCodes>> {
    let mut lists = [None; 256];
    let mut read = |key: &'static str, written: &Field<Codes>| {
        let codes = written.get().into_iter().flatten().map(|code| code.0);
        for (index, code) in codes.clone().enumerate() {
            if let Some(other) = lists[usize::from(code)]
                .replace(key)
                .filter(|&it| it != key)
            {
                let fault = faults.error_at(key, format!("{code} is also in `{other}`"));
                fault.path.push(Segment::Index(index));
            }
        }
        BTreeSet::from_iter(codes)
    };
    let mut codes = ExitCodes {
        success: read("success", &spec.success),
        skip: read("skip", &spec.skip),
        fatal: read("fatal", &spec.fatal),
    };
    if !spec.success.is_written() && lists[0].is_none() {
        codes.success.insert(0);
    }
    if codes.success.is_empty() && !matches!(spec.success, Field::Faulty) {
        (faults.error("no status means success")).help("list one, as in `success = [1]`");
    }
    (codes != ExitCodes::default()).then(|| codes.into())
}
