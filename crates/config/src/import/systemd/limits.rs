//! `Nice=`, `UMask=`, and the limits that a job has too.

use std::time::Duration;

use serde_json::{Map, Value};

use super::unit::{Setting, Unit};
use super::values::{duration, mode, written};
use crate::import::Draft;

const SECTION: &str = "Service";

pub(super) fn read(unit: &mut Unit, draft: &mut Draft) {
    let mask = (unit.last(SECTION, "UMask")).and_then(|it| unit.parse(&it, mode));
    draft.set("umask", mask.map(|it| format!("{:03o}", it & 0o777)));
    let level = (unit.last(SECTION, "Nice")).and_then(|it| unit.parse(&it, nice));
    draft.set("nice", level);
    let limits = [
        ("memory", memory(unit)),
        ("cpu_time", cpu_time(unit)),
        ("open_files", open_files(unit)),
    ];
    let limits = (limits.into_iter()).filter_map(|(key, value)| Some((key.to_owned(), value?)));
    let limits = Map::from_iter(limits);
    draft.set("limits", (!limits.is_empty()).then_some(limits));
}

fn nice(text: &str) -> Result<i8, String> {
    let level = text.parse().ok().filter(|it| (-20..=19).contains(it));
    level.ok_or_else(|| format!("expected a whole number from -20 to 19, found `{text}`"))
}

/// `MemoryLimit=` is the earlier name, and gives way to the later.
fn memory(unit: &mut Unit) -> Option<Value> {
    let [present, earlier] = ["MemoryMax", "MemoryLimit"].map(|key| unit.last(SECTION, key));
    let setting = present.or(earlier).filter(|it| it.value != "infinity")?;
    if setting.value.ends_with(['%', '‰', '‱']) {
        let predicate = "is not carried over: a job's limit is no share of the machine's memory";
        unit.warn(&setting, predicate, "give `limits.memory` as a size");
        return None;
    }
    let mebibytes = unit.parse(&setting, size)?.div_ceil(1 << 20).max(1);
    Some(match mebibytes % 1024 {
        0 => format!("{}GiB", mebibytes / 1024).into(),
        _ => format!("{mebibytes}MiB").into(),
    })
}

/// Bytes, such as `512M`, `1.5G` or `1G 512M`. The units are powers of 1024.
fn size(text: &str) -> Result<u64, String> {
    const UNITS: [char; 7] = ['B', 'K', 'M', 'G', 'T', 'P', 'E'];
    let part = |part: &str| {
        let power = UNITS.iter().position(|&unit| part.ends_with(unit));
        let number = part.strip_suffix(UNITS).unwrap_or(part).trim();
        let number = number.parse::<f64>().ok().filter(|it| *it >= 0.0)?;
        Some(number * 1024_f64.powi(power.unwrap_or(0) as i32))
    };
    let bytes: Option<f64> = text.split_inclusive(UNITS).map(part).sum();
    let bytes = bytes.filter(|&it| it > 0.0 && it < i64::MAX as f64);
    (bytes.map(|it| it as u64))
        .ok_or_else(|| format!("expected a size such as `512M`, found `{text}`"))
}

/// The soft and the hard value of a limit on each process.
fn soft_and_hard(setting: &Setting) -> (&str, &str) {
    (setting.value.split_once(':')).unwrap_or((&setting.value, &setting.value))
}

/// The soft limit, since its signal ends most programs.
fn cpu_time(unit: &mut Unit) -> Option<Value> {
    let setting = unit.last(SECTION, "LimitCPU")?;
    let limit = unit.parse(&setting, |_| duration(soft_and_hard(&setting).0))?;
    if limit == Duration::MAX {
        return None;
    }
    let predicate = "limits each process, and `limits.cpu_time` all those of an attempt together";
    unit.warn(&setting, predicate, "raise it if several do the work");
    let seconds = limit.as_secs() + u64::from(limit.subsec_nanos() > 0);
    Some(written(Duration::from_secs(seconds.max(1))).into())
}

/// The hard limit, since a program may raise its soft one that far.
fn open_files(unit: &mut Unit) -> Option<Value> {
    let setting = unit.last(SECTION, "LimitNOFILE")?;
    let (soft, hard) = soft_and_hard(&setting);
    if hard == "infinity" {
        let predicate = "is not carried over: the job has the server's limit on open files";
        unit.warn(&setting, predicate, "give `limits.open_files` as a number");
        return None;
    }
    let count = unit.parse(&setting, |text| {
        let count = hard.parse::<i32>().ok().filter(|&it| it >= 4);
        count.ok_or_else(|| format!("expected a number of files such as `4096`, found `{text}`"))
    })?;
    if soft != hard {
        let predicate =
            "has two values, and `limits.open_files` makes the hard one the soft one too";
        let help = "if the program uses `select`, lower it to 1024";
        unit.warn(&setting, predicate, help);
    }
    Some(count.into())
}
