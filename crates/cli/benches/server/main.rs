//! Measures the real `tocsin serve`, each figure beside its floor in the same run.
//!
//! `cargo bench -p tocsin-cli --bench server [-- SECTION…]`. Linux only: it reads `/proc`.

mod fan_out;
mod files;
mod floor;
mod idle;
mod lateness;
mod pages;
mod server;
mod takeover;
mod throughput;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;
type Section = fn() -> Result<()>;

const SECTIONS: &[(&str, Section)] = &[
    ("fan-out", fan_out::run),
    ("files", files::run),
    ("idle", idle::run),
    ("lateness", lateness::run),
    ("history", lateness::run_with_history),
    ("takeover", takeover::run),
    ("pages", pages::run),
    ("sqlite", throughput::on_sqlite),
    ("postgres", throughput::on_postgres),
];

fn main() -> Result<()> {
    let wanted: Vec<String> = std::env::args()
        .skip(1)
        .filter(|arg| !arg.starts_with('-'))
        .collect();
    for (name, run) in SECTIONS {
        if wanted.is_empty() || wanted.iter().any(|wanted| wanted == name) {
            run()?;
        }
    }
    Ok(())
}
