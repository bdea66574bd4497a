//! One try to deliver an alert.

#[cfg(feature = "commands")]
mod command;
#[cfg(feature = "mail")]
mod email;
#[cfg(feature = "http")]
mod webhook;

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;
use tocsin_engine::secrecy::Written;
use tocsin_engine::{Alert, Channel, Notifier};

use crate::blocking::Share;
use crate::secrets::{self, Secrets};

/// A digest's text names this many of its alerts.
const LISTED: usize = 20;

/// Delivers alerts. Clones share their connections.
#[derive(Clone, Debug, Default)]
pub struct Messenger {
    #[cfg(feature = "http")]
    client: crate::http::Client,
}

/// Why a try failed.
#[derive(Debug)]
#[non_exhaustive]
pub struct Undelivered {
    /// For people, with secrets masked.
    pub cause: String,
    /// Whether the other side works, and refuses this very message.
    pub blames_message: bool,
    /// Set if a mail server works, and refuses only the recipients who have not been told.
    pub blames_recipients: Option<Refused>,
    /// The other side asked for no try sooner than this.
    pub retry_after: Option<Duration>,
}

/// For how long a mail server refuses recipients.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Refused {
    /// A later try may reach one of them.
    ForNow,
    /// No try will reach any.
    ForGood,
}

impl From<String> for Undelivered {
    fn from(cause: String) -> Self {
        Self {
            cause,
            blames_message: false,
            blames_recipients: None,
            retry_after: None,
        }
    }
}

impl From<secrets::Error> for Undelivered {
    fn from(error: secrets::Error) -> Self {
        match error {
            secrets::Error::Unset(name) => {
                format!("`${{{name}}}` is not set; set it in the notifier's env_file or in the server's environment")
            }
            other => other.to_string(),
        }
        .into()
    }
}

impl Messenger {
    /// Whether this process has what the notifier's kind needs.
    pub fn can_send(notifier: &Notifier) -> bool {
        match notifier.channel {
            Channel::Webhook(_) => cfg!(feature = "http"),
            Channel::Email(_) => cfg!(feature = "mail"),
            #[cfg(feature = "commands")]
            Channel::Command(_) => crate::command::is_allowed(),
            #[cfg(not(feature = "commands"))]
            Channel::Command(_) => false,
        }
    }

    /// Tries once, within the notifier's timeout. `withheld` are the variables of all notifiers.
    ///
    /// `told` are the mail recipients to leave out, as written. A try adds those whom it reaches.
    pub async fn send(
        &self,
        notifier: &Notifier,
        withheld: &BTreeSet<String>,
        alert: &Alert,
        told: &mut BTreeSet<String>,
        now: Timestamp,
    ) -> Result<(), Undelivered> {
        let (env_file, timeout) = (notifier.env_file.clone(), notifier.timeout);
        let secrets = match env_file.first() {
            None => Secrets::load([])?,
            Some(_) => {
                let paths: Vec<_> = env_file.iter().map(|it| it.path.as_path()).collect();
                let share = Share::of("notifier's env_file", paths);
                let load = share.run(move || Secrets::load(env_file.iter()));
                let late = |_| text("it timed out while reading its env_file");
                tokio::time::timeout(timeout, load)
                    .await
                    .map_err(late)???
            }
        };
        let own = Written::of_notifier(notifier);
        let others = withheld - &own.variables;
        #[allow(unused_mut, reason = "a build may have no kind of notifier")]
        let mut secrets = secrets.with_notifier(own, withheld);
        let result: Result<(), Undelivered> = match &notifier.channel {
            #[cfg(not(feature = "http"))]
            Channel::Webhook(_) => Err(crate::lacks_feature("http").into()),
            #[cfg(not(feature = "mail"))]
            Channel::Email(_) => Err(crate::lacks_feature("mail").into()),
            #[cfg(not(feature = "commands"))]
            Channel::Command(_) => Err(crate::lacks_feature("commands").into()),
            #[cfg(feature = "http")]
            Channel::Webhook(hook) => {
                within(
                    timeout,
                    webhook::send(&self.client, hook, alert, now, &mut secrets),
                )
                .await
            }
            #[cfg(feature = "mail")]
            Channel::Email(mail) => {
                within(timeout, email::send(mail, alert, told, &mut secrets)).await
            }
            #[cfg(feature = "commands")]
            Channel::Command(action) => {
                command::send(action, &others, alert, timeout, &mut secrets).await
            }
        };
        result.map_err(|failure| Undelivered {
            cause: secrets.web_mask().text(&failure.cause),
            ..failure
        })
    }
}

async fn within<T>(
    timeout: Duration,
    work: impl Future<Output = Result<T, Undelivered>>,
) -> Result<T, Undelivered> {
    let late = |_| too_long(timeout);
    tokio::time::timeout(timeout, work).await.map_err(late)?
}

fn too_long(timeout: Duration) -> String {
    let timeout = humantime::format_duration(timeout);
    format!("it took longer than its timeout of {timeout}")
}

fn text(error: impl ToString) -> String {
    error.to_string()
}

/// What stands under the summary: the log's tail, or a digest's first alerts and all its output.
fn details(alert: &Alert) -> Option<String> {
    let listed = |(index, alert): (usize, &Alert)| match alert.output() {
        Some(output) => Some(format!("{}:\n{output}\n", alert.summary)),
        None => (index < LISTED).then(|| alert.summary.clone()),
    };
    let mut lines: Vec<String> = alert.alerts.iter().enumerate().filter_map(listed).collect();
    if let more @ 1.. = alert.alerts.len() - lines.len() {
        lines.push(format!("and {more} more; see `tocsin alerts`"));
    }
    lines.extend(alert.log.clone());
    let shown = |c: char| !c.is_control() || matches!(c, '\n' | '\t');
    (!lines.is_empty()).then(|| lines.join("\n").replace(|c| !shown(c), ""))
}
