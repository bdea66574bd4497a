//! What every client command has: a connection, a zone, and a choice of output.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io::{self, Write};
use std::path::PathBuf;

use anstyle::Style;
use clap::Args;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Serialize;
use tocsin_api::JobView;
use tocsin_api::words::NO_TAKER;
use tocsin_config::{Diagnostic, printable};

use crate::client::{Address, Answer, Client, DEFAULT_URL};
use crate::failure::Failure;
use crate::input;
use crate::output::{self, DIM, Table, human};

#[derive(Args)]
#[command(next_help_heading = "Server and output")]
pub(crate) struct SessionArgs {
    /// The server. Its token is TOCSIN_TOKEN, or for one on this machine the file that it made
    #[arg(long, global = true, env = "TOCSIN_URL", hide_env_values = true, default_value = DEFAULT_URL)]
    url: Address,

    /// For HTTPS, trust only the authorities in this PEM file [default: the host's]
    #[arg(
        long,
        global = true,
        env = "TOCSIN_CA_FILE",
        hide_env_values = true,
        value_name = "FILE"
    )]
    ca_file: Option<PathBuf>,

    /// The zone in which times are read and shown [default: the host's, which TZ sets]
    #[arg(long, global = true, value_name = "ZONE")]
    tz: Option<String>,

    /// Print the API's JSON
    #[arg(long, global = true)]
    json: bool,
}

impl SessionArgs {
    pub(super) fn open(self) -> Result<Session, Failure> {
        Ok(Session {
            zone: input::user_zone(self.tz.as_deref())?,
            client: Client::new(self.url, self.ca_file.as_deref())?,
            json: self.json,
            stranded: RefCell::default(),
        })
    }
}

pub(super) struct Session {
    pub(super) client: Client,
    pub(super) json: bool,
    zone: TimeZone,
    /// The answers of [`Session::lack_of_server`], by job.
    stranded: RefCell<HashMap<String, Option<String>>>,
}

impl Session {
    /// Why no server can take `job`, if none can. A refusal counts as no reason.
    pub(super) fn lack_of_server(&self, job: &str) -> Option<String> {
        let ask = || {
            let job = self.client.get::<JobView>(&["jobs", job]).ok()?;
            (job.warnings.into_iter()).find(|it| it.starts_with(NO_TAKER))
        };
        let mut known = self.stranded.borrow_mut();
        known.entry(job.into()).or_insert_with(ask).clone()
    }

    /// Reads the instant that was given to `flag`.
    pub(super) fn instant(&self, flag: &str, text: &str) -> Result<Timestamp, Diagnostic> {
        input::instant(flag, text, &self.zone, Timestamp::now())
    }

    /// The same for the end of a range.
    pub(super) fn last_instant(&self, flag: &str, text: &str) -> Result<Timestamp, Diagnostic> {
        input::last_instant(flag, text, &self.zone, Timestamp::now())
    }

    /// An instant for people, to the second.
    pub(super) fn time(&self, at: Timestamp) -> String {
        human::instant(
            Timestamp::from_second(at.as_second()).unwrap_or(at),
            &self.zone,
        )
    }

    /// An instant, and how far it is from now.
    pub(super) fn time_and_distance(&self, at: Timestamp) -> String {
        format!("{} ({})", self.time(at), from_now(at))
    }

    /// Prints one thing: its JSON, or what `for_people` writes.
    pub(super) fn show(
        &self,
        answer: &impl Serialize,
        for_people: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<(), Failure> {
        if self.json {
            output::json(answer)
        } else {
            output::text(for_people)
        }
    }

    /// Prints one thing: its JSON, or a line about it.
    pub(super) fn say(&self, answer: &impl Serialize, line: &str) -> Result<(), Failure> {
        self.show(answer, |out| writeln!(out, "{}", printable(line)))
    }

    /// Prints a list of `what`: its JSON, or a table.
    pub(super) fn list<T, const N: usize>(
        &self,
        what: &str,
        items: &[Answer<T>],
        headings: [&str; N],
        row: impl Fn(&T) -> [String; N],
    ) -> Result<(), Failure> {
        if self.json {
            output::json_list(items)
        } else if items.is_empty() {
            output::message(format_args!("no {what}"));
            Ok(())
        } else {
            output::text(|out| table(out, headings, items.iter().map(|item| row(item))))
        }
    }
}

/// The word that stands for an enum's value in JSON.
pub(super) fn word(value: impl Serialize) -> String {
    serde_json::json!(value).as_str().unwrap_or_default().into()
}

pub(super) fn from_now(at: Timestamp) -> String {
    human::relative(at, Timestamp::now())
}

pub(super) fn table<const N: usize>(
    out: &mut dyn Write,
    headings: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> io::Result<()> {
    Table::new([Style::new(); N])
        .write(out, std::iter::once(headings.map(String::from)).chain(rows))
}

/// One labelled line for each fact that is known.
pub(super) fn facts<'a>(
    out: &mut dyn Write,
    facts: impl IntoIterator<Item = (&'a str, Option<String>)>,
) -> io::Result<()> {
    let rows = facts
        .into_iter()
        .filter_map(|(label, value)| Some([label.into(), value?]));
    Table::new([DIM, Style::new()]).write(out, rows)
}
