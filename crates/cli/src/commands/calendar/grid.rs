//! Months side by side, with a `*` after each run day so that colour is never needed.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use jiff::ToSpan;
use jiff::civil::Date;
use tocsin_config::printable;
use tocsin_schedule::Schedule;

use super::RunDay;
use crate::output::{BOLD, DIM, human};

/// As many as fit in 100 columns.
const MONTHS_ACROSS: usize = 3;
const WEEKDAYS: &str = "Mo  Tu  We  Th  Fr  Sa  Su  ";
const CELL: &str = "    ";
const GUTTER: &str = "  ";
const RUN_DAY: Style = AnsiColor::Green.on_default().bold();

pub(super) fn write(
    out: &mut dyn Write,
    schedule: &Schedule,
    months: &[Date],
    days: &[RunDay],
) -> io::Result<()> {
    writeln!(out, "{BOLD}{}.{BOLD:#}\n", printable(&schedule.describe()))?;
    let blank = CELL.repeat(7);
    for row in months.chunks(MONTHS_ACROSS) {
        let drawn: Vec<_> = row.iter().map(|&first| month(first, days)).collect();
        for line in 0..drawn.iter().map(Vec::len).max().unwrap_or(0) {
            let parts = drawn.iter().map(|month| month.get(line).unwrap_or(&blank));
            let parts: Vec<_> = parts.map(String::as_str).collect();
            writeln!(out, "{}", parts.join(GUTTER).trim_end())?;
        }
        writeln!(out)?;
    }
    let runs = human::counted(days.iter().map(|day| day.runs).sum(), "run");
    let (days, zone) = (human::counted(days.len() as u64, "day"), schedule.zone());
    let zone = human::zone(zone);
    writeln!(out, "{RUN_DAY}*{RUN_DAY:#} {runs} on {days}, in {zone}")
}

/// Lines of equal width.
fn month(first: Date, days: &[RunDay]) -> Vec<String> {
    let title = first.strftime("%B %Y").to_string();
    let padding = " ".repeat(WEEKDAYS.len().saturating_sub(title.len()));
    let mut cells = vec![CELL.to_owned(); first.weekday().to_monday_zero_offset() as usize];
    for date in first.series(1.day()).take(first.days_in_month() as usize) {
        cells.push(match days.binary_search_by_key(&date, |day| day.date) {
            Ok(_) => format!("{RUN_DAY}{:2}*{RUN_DAY:#} ", date.day()),
            Err(_) => format!("{:2}  ", date.day()),
        });
    }
    cells.resize(cells.len().next_multiple_of(7), CELL.into());
    let mut lines = vec![
        format!("{BOLD}{title}{BOLD:#}{padding}"),
        format!("{DIM}{}{DIM:#}  ", WEEKDAYS.trim_end()),
    ];
    lines.extend(cells.chunks(7).map(<[String]>::concat));
    lines
}
