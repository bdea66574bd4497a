//! Our times beside the peers', with the targets.

use tocsin_schedule::{Dialect, Parser};

use crate::EXPRESSIONS;
use crate::libraries::{self, Finder, Starts, new_york};
use crate::race::race;

pub fn next_in_utc(starts: &Starts) {
    heading(
        "Next occurrence, UTC",
        &["Tocsin", "`saffron`", "Times faster", "No slower"],
    );
    for expression in EXPRESSIONS {
        let times @ [ours, saffron] = race_finders([
            ours(&Parser::new(), expression, starts),
            libraries::saffron(expression, starts),
        ]);
        let faster = ratio(saffron, ours);
        row(expression, &times, faster, |faster| faster >= 1.0);
    }
    println!();
}

pub fn next_in_new_york(starts: &Starts) {
    heading(
        "Next occurrence, America/New_York",
        &[
            "Tocsin",
            "`cron`",
            "`croner` on chrono",
            "`croner` on jiff",
            "Times faster than the fastest",
            "At least 3",
        ],
    );
    let parser = Parser::new().zone(new_york());
    for expression in EXPRESSIONS {
        let times @ [ours, peers @ ..] = race_finders([
            ours(&parser, expression, starts),
            libraries::cron(expression, starts),
            libraries::croner_on_chrono(expression, starts),
            libraries::croner_on_jiff(expression, starts),
        ]);
        let faster = ratio(fastest(&peers), ours);
        row(expression, &times, faster, |faster| faster >= 3.0);
    }
    println!();
}

/// The target is held against our time with detection, although the peers know one language.
pub fn parsing() {
    heading(
        "Parsing",
        &[
            "Tocsin, dialect detected",
            "Tocsin, dialect named",
            "`saffron`",
            "`cronexpr`",
            "Detected, over the faster",
            "At most 1.5",
        ],
    );
    let (detecting, named) = (Parser::new(), Parser::new().dialect(Dialect::Cron));
    for expression in EXPRESSIONS {
        let runners = [
            libraries::parsing(expression, |text| detecting.parse(text).ok()),
            libraries::parsing(expression, |text| named.parse(text).ok()),
            libraries::parsing(expression, |text| text.parse::<saffron::Cron>().ok()),
            libraries::parsing(expression, libraries::parse_cronexpr),
        ];
        let times @ [ours, _, peers @ ..] = race(runners.each_ref().map(Option::as_deref));
        let slower = ratio(ours, fastest(&peers));
        row(expression, &times, slower, |slower| slower <= 1.5);
    }
    println!();
}

fn ours<'a>(parser: &Parser, text: &str, starts: &'a Starts) -> Option<Finder<'a>> {
    Some(libraries::tocsin(parser.parse(text).ok()?, starts))
}

fn race_finders<const N: usize>(finders: [Option<Finder<'_>>; N]) -> [Option<f64>; N] {
    race(finders.each_ref().map(|it| Some(&*it.as_ref()?.batch)))
}

fn fastest(times: &[Option<f64>]) -> Option<f64> {
    times.iter().flatten().copied().reduce(f64::min)
}

fn ratio(time: Option<f64>, other: Option<f64>) -> Option<f64> {
    Some(time? / other?)
}

pub fn heading(title: &str, columns: &[&str]) {
    println!("### {title}\n");
    println!("| Schedule | {} |", columns.join(" | "));
    println!("|---|{}", "--:|".repeat(columns.len()));
}

pub fn cells(times: &[Option<f64>]) -> String {
    let cell = |time: &Option<f64>| time.map_or("cannot parse".into(), |ns| format!("{ns:.0} ns"));
    times.iter().map(cell).collect::<Vec<_>>().join(" | ")
}

fn row(expression: &str, times: &[Option<f64>], ratio: Option<f64>, is_met: fn(f64) -> bool) {
    let verdict = match ratio {
        Some(ratio) if is_met(ratio) => format!("{ratio:.2} | met"),
        Some(ratio) => format!("{ratio:.2} | missed"),
        None => "| not compared".into(),
    };
    println!("| `{expression}` | {} | {verdict} |", cells(times));
}
