//! Telling the default notifiers of a failing database, whose queues are in that database.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use tocsin_engine::{Alert, Notifier};
use tocsin_store::{DeliveryState, Named, Store};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tracing::{error, info, warn};

use super::outage::Outages;
use super::{Courier, after_failure, after_some_were_told};
use crate::Health;
use crate::file::speaks_for;

const LOOK_EVERY: Duration = Duration::from_secs(1);
/// Any server may have loaded other notifiers.
const READ_EVERY: Duration = Duration::from_secs(5);

/// The default notifiers as they were last read, and the variables of all notifiers.
type Audience = (BTreeMap<String, Notifier>, BTreeSet<String>);

impl Courier {
    /// Watches the database of the server `node`. Never returns.
    pub(super) async fn tell_of_outages(self, node: String) {
        let (keep, audience) = watch::channel(Audience::default());
        // Apart from the rest, since a read may hang.
        let mut reader = tokio::task::JoinSet::new();
        reader.spawn(self.clone().remember_audience(keep));
        // No database numbers these alerts, and other servers send theirs at the same time.
        let sender = RandomState::new().hash_one(&node);
        let mut outages = Outages::new(node);
        let (mut lines, mut changes) = (BTreeMap::new(), self.handle.changes());
        loop {
            if outages.is_quiet() {
                changes.next().await;
            }
            sleep(LOOK_EVERY).await;
            let is_failing = matches!(self.handle.health(), Health::Failing(_));
            let Some(mut alert) = outages.observe(is_failing, self.handle.now()) else {
                continue;
            };
            alert.id = format!("{}-{sender:x}", alert.at.as_millisecond());
            alert.url = (!self.base_url.is_empty()).then(|| format!("{}/", self.base_url));
            let names: Vec<String> = audience.borrow().0.keys().cloned().collect();
            for name in names {
                let line = lines.entry(name.clone()).or_insert_with(|| {
                    let (line, newest) = watch::channel(alert.clone());
                    tokio::spawn(self.clone().carry(name, newest, audience.clone()));
                    line
                });
                line.send_if_modified(|old| std::mem::replace(old, alert.clone()) != alert);
            }
        }
    }

    async fn remember_audience(self, keep: watch::Sender<Audience>) {
        let mut changes = self.handle.changes();
        loop {
            let program = self.program.clone();
            let read = move |store: &Store| {
                store.read(|db| {
                    let mut defaults = db.default_notifiers()?;
                    if db.is_shared() {
                        let holders = db.owners(Named::Notifier)?;
                        defaults.retain(|name, _| speaks_for(&holders, program.as_deref(), name));
                    }
                    Ok((defaults, db.notifier_variables()?))
                })
            };
            if let Ok(audience) = self.handle.with_store(read).await {
                keep.send_replace(audience);
                changes.next().await;
            }
            sleep(READ_EVERY).await;
        }
    }

    /// Delivers the newest alert to one notifier. An older one that has not got through is no longer true.
    async fn carry(
        self,
        name: String,
        mut newest: watch::Receiver<Alert>,
        audience: watch::Receiver<Audience>,
    ) {
        let (mut tries, mut told) = (0, BTreeSet::new());
        loop {
            tries += 1;
            let alert = newest.borrow_and_update().clone();
            let (notifiers, withheld) = audience.borrow().clone();
            let pause = match notifiers.get(&name) {
                Some(notifier) => {
                    self.try_once(&name, notifier, &withheld, &alert, &mut told, tries)
                        .await
                }
                None => None,
            };
            match timeout(pause.unwrap_or(Duration::MAX), newest.changed()).await {
                Ok(Ok(())) => (tries, told) = (0, BTreeSet::new()),
                Ok(Err(_)) => return,
                Err(_) => {}
            }
        }
    }

    /// Gives the pause before the next try, if one is to follow.
    async fn try_once(
        &self,
        name: &str,
        notifier: &Notifier,
        withheld: &BTreeSet<String>,
        alert: &Alert,
        told: &mut BTreeSet<String>,
        tries: u32,
    ) -> Option<Duration> {
        let sent = (self.messenger).send(notifier, withheld, alert, told, self.handle.now());
        let Err(failure) = sent.await else {
            info!(notifier = name, alert = alert.id, "alert delivered");
            return None;
        };
        // It never grows too old, as nothing waits behind it.
        let usual = after_failure(&failure, tries, alert.at, alert.at);
        let (state, pause) = after_some_were_told(&failure, told, usual);
        let (alert, cause) = (&alert.id, &failure.cause);
        if state != DeliveryState::Pending {
            error!(notifier = name, alert, cause, "an alert was given up");
            return None;
        }
        warn!(
            notifier = name,
            alert, cause, "an alert was not delivered, and will be tried again"
        );
        Some(pause)
    }
}
