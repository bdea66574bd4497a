//! Times `tocsin-schedule` beside other cron crates, and prints Markdown tables.
//!
//! Arguments choose sections; without any, all are run. Exits with 1 if a peer's answer differs
//! from ours for no known reason. A missed target is only reported.

mod agreement;
mod dialects;
mod libraries;
mod race;
mod tables;

use std::process::ExitCode;

use crate::libraries::Starts;

const EXPRESSIONS: [&str; 7] = [
    "* * * * *",
    "*/5 * * * *",
    "0 9-17 * * MON-FRI",
    "5,20,35,50 */6 1,15 JAN-JUN *",
    "0 0 1 1 *",
    "0 0 L * *",
    "0 0 29 2 *",
];

const SECTIONS: [&str; 5] = ["answers", "utc", "zoned", "parse", "dialects"];

fn main() -> ExitCode {
    let chosen: Vec<String> = std::env::args().skip(1).collect();
    if let Some(unknown) = chosen.iter().find(|it| !SECTIONS.contains(&it.as_str())) {
        let known = SECTIONS.join(", ");
        eprintln!("expected one of {known}, found `{unknown}`");
        return ExitCode::from(2);
    }
    let wants = |section| chosen.is_empty() || chosen.iter().any(|it| it == section);
    let starts = Starts::scattered();
    if wants("answers") && !agreement::check(&starts) {
        return ExitCode::FAILURE;
    }
    if wants("utc") {
        tables::next_in_utc(&starts);
    }
    if wants("zoned") {
        tables::next_in_new_york(&starts);
    }
    if wants("parse") {
        tables::parsing();
    }
    if wants("dialects") {
        dialects::table(&starts);
    }
    ExitCode::SUCCESS
}
