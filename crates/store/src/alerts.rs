//! Each notifier's queue of alerts, which is also their history.

mod progress;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::time::Duration;

use jiff::Timestamp;
use tocsin_api::{Delivery, DeliveryState};
use tocsin_engine::{Alert, AlertKind, Channel, Notifier, later};

use self::progress::{Progress, Tried};
use crate::driver::{Row, Select, Value, params};
use crate::{Reader, Result, Writer};

/// A notifier keeps this many alerts. They are settled in order, so those that wait go last.
pub const ALERTS_KEPT: usize = 5000;

/// The least time between two messages to one notifier, which is also Slack's limit.
pub const ALERT_PACE: Duration = Duration::from_secs(1);

/// With this many alerts waiting, they go as one message.
const DIGEST_FROM: usize = 5;
const DIGEST_UP_TO: usize = 250;
/// A digest holds its runs' output in full, and must still fit in a chat message.
const DIGEST_OUTPUT_BYTES: usize = 24 * 1024;

/// What a claim has beyond its notifier's timeout, to store the result.
const LEASE_MARGIN: Duration = Duration::from_secs(30);

/// No pause or lease is this long, so one that ends later began before the clock was set back.
const LONGEST_WAIT: Duration = Duration::from_mins(10);

/// A notifier's next message, which one server holds for one try.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Parcel {
    /// The notifier's name.
    pub name: String,
    /// Its definition.
    pub notifier: Notifier,
    /// One alert, or those of a digest. They are the same in every try.
    pub alerts: Vec<Alert>,
    /// Which try this is, from 1.
    pub tries: u32,
    /// The mail recipients to leave out. The try adds those whom it reaches.
    pub told: BTreeSet<String>,
    /// The others.
    recipients: BTreeSet<String>,
    /// Whether it is for recipients who are behind.
    is_backlog: bool,
    claim: i64,
    positions: RangeInclusive<i64>,
}

impl Parcel {
    /// Whether it holds nothing but the report that earlier alerts were not delivered.
    pub fn is_loss_report(&self) -> bool {
        matches!(&self.alerts[..], [alert] if alert.kind == AlertKind::Undelivered)
    }
}

/// How many alerts are lost with this one: a report of losses stands for all that it counts.
fn weight(alert: &Alert) -> u64 {
    match alert.kind {
        AlertKind::Undelivered => alert.count,
        _ => 1,
    }
}

/// How many of the `waiting` alerts go in a new message.
fn fitting<'a>(waiting: impl ExactSizeIterator<Item = &'a Alert>) -> usize {
    if waiting.len() < DIGEST_FROM {
        return 1;
    }
    let mut bytes = 0;
    let fits = |alert: &&Alert| {
        bytes += alert.output().map_or(0, str::len);
        bytes <= DIGEST_OUTPUT_BYTES
    };
    waiting.take_while(fits).count().max(1)
}

/// When a wait until `at` ends.
fn end_of_wait(at: Timestamp, now: Timestamp) -> Timestamp {
    if at > later(now, LONGEST_WAIT) {
        now
    } else {
        at
    }
}

/// Reads `progress` and `ready_at` from two columns. Ending a notifier's pause ends its backlogs' too.
fn read_progress(row: &Row<'_>, column: usize) -> Result<Progress> {
    // A damaged one repeats the alerts that wait, and must not stop the other notifiers.
    let mut progress: Progress = row.json(column).unwrap_or_default();
    if row.time(column + 1)? == Timestamp::UNIX_EPOCH {
        for backlog in &mut progress.backlogs {
            backlog.ready_at = Timestamp::UNIX_EPOCH;
        }
    }
    Ok(progress)
}

impl Reader<'_> {
    /// The notifiers that hear of what names none, by name.
    pub fn default_notifiers(&mut self) -> Result<BTreeMap<String, Notifier>> {
        let sql = "SELECT name, definition, is_default FROM notifiers WHERE absent_since IS NULL";
        let rows = self.all(sql, params![], |row| {
            let is_default = row.number::<i64>(2)? != 0;
            let notifier = row.json::<Notifier>(1).ok().filter(|_| is_default);
            Ok(Some(row.text(0)?.to_owned()).zip(notifier))
        })?;
        Ok(rows.into_iter().flatten().collect())
    }

    /// Up to `limit` deliveries whose numbers are below `before`, newest first.
    pub fn deliveries(
        &mut self,
        notifier: Option<&str>,
        before: Option<i64>,
        limit: usize,
    ) -> Result<Vec<Delivery>> {
        let mut select = Select::new(
            "SELECT number, alert, notifier, state, tries, tried_at, error FROM alerts",
        );
        select.push("WHERE number < ?", params![before.unwrap_or(i64::MAX)]);
        if let Some(notifier) = notifier {
            select.push("AND notifier = ?", params![notifier]);
        }
        select.push("ORDER BY number DESC", params![]);
        self.select_readable("alerts", &select, limit, |row| {
            Ok(Delivery {
                number: row.number(0)?,
                alert: row.json(1)?,
                notifier: row.text(2)?.to_owned(),
                state: serde_json::from_value(row.text(3)?.into())?,
                tries: row.number(4)?,
                tried_at: row.optional(5, |row, column| row.time(column))?,
                error: row
                    .optional(6, |row, column| row.text(column))?
                    .map(Into::into),
            })
        })
    }

    /// The notifiers for which alerts wait, each with the time from which it can be claimed.
    pub fn waiting_notifiers(&mut self, now: Timestamp) -> Result<Vec<(String, Timestamp)>> {
        let sql = "SELECT name, progress, ready_at, leased_until, \
            COALESCE((SELECT MAX(place) FROM alerts WHERE notifier = notifiers.name AND state = 'pending'), 0) \
            FROM notifiers WHERE absent_since IS NULL";
        let rows = self.all(sql, params![], |row| {
            let progress = read_progress(&row, 1)?;
            let free_at = end_of_wait(row.time(2)?.max(row.time(3)?), now);
            let new = (row.number::<i64>(4)? > progress.sent).then_some(free_at);
            let backlogs = (progress.backlogs.iter()).map(|it| end_of_wait(it.ready_at, now));
            let at = backlogs.chain(new).min().map(|at| at.max(free_at));
            Ok(Some(row.text(0)?.to_owned()).zip(at))
        })?;
        Ok(rows.into_iter().flatten().collect())
    }
}

impl Writer<'_> {
    /// Gives an alert its id, and queues it for each of `notifiers`.
    ///
    /// Returns how many undelivered alerts had to make room. Their notifier is told once it works.
    pub fn queue_alert(&mut self, alert: &mut Alert, notifiers: &[String]) -> Result<u64> {
        let mut dropped = 0;
        for name in notifiers.iter().map(String::as_str) {
            self.driver.lock_alerts()?;
            let sql = "UPDATE notifiers SET queued = queued + 1 WHERE name = ?1 RETURNING queued";
            let Some(position) = self.first(sql, params![name], |row| row.number::<i64>(0))? else {
                continue;
            };
            let sql = "INSERT INTO settings (name, value) VALUES ('alerts', '1') ON CONFLICT (name) \
                DO UPDATE SET value = CAST(CAST(settings.value AS BIGINT) + 1 AS TEXT) RETURNING value";
            let number: i64 = self.first(sql, params![], |row| row.parse(0))?.unwrap_or(1);
            if alert.id.is_empty() {
                // The time tells it from the alerts of another database.
                alert.id = format!("{}-{number}", alert.at.as_millisecond());
            }
            self.execute(
                "INSERT INTO alerts (number, notifier, place, state, tries, alert) VALUES (?1, ?2, ?3, 'pending', 0, ?4)",
                params![number, name, position, Value::json(alert)?],
            )?;
            let sql =
                "DELETE FROM alerts WHERE notifier = ?1 AND place <= ?2 RETURNING state, alert";
            let gone = self.all(sql, params![name, position - ALERTS_KEPT as i64], |row| {
                let is_pending = row.text(0)? == "pending";
                Ok(is_pending.then(|| row.json(1).map_or(1, |alert| weight(&alert))))
            })?;
            for count in gone.into_iter().flatten() {
                self.count_undelivered(name, count)?;
                dropped += 1;
            }
        }
        Ok(dropped)
    }

    /// Ends a notifier's pause after a failed try.
    pub fn hasten_notifier(&mut self, name: &str) -> Result<()> {
        self.driver.lock_alerts()?;
        self.execute(
            "UPDATE notifiers SET ready_at = 0 WHERE name = ?1",
            params![name],
        )
        .map(drop)
    }

    /// Takes a notifier's next message, unless it has none, is pausing, or is held by someone else.
    pub fn claim_alerts(&mut self, name: &str, now: Timestamp) -> Result<Option<Parcel>> {
        self.driver.lock_alerts()?;
        let claimed = self.first(
            "UPDATE notifiers SET claims = claims + 1 WHERE name = ?1 \
             AND (ready_at <= ?2 OR ready_at > ?3) AND (leased_until <= ?2 OR leased_until > ?3) \
             RETURNING claims, queued, definition, progress, ready_at",
            params![name, now, later(now, LONGEST_WAIT)],
            |row| {
                let (claim, queued) = (row.number::<i64>(0)?, row.number::<i64>(1)?);
                Ok((
                    claim,
                    queued,
                    row.json::<Notifier>(2)?,
                    read_progress(&row, 3)?,
                ))
            },
        )?;
        let Some((claim, queued, notifier, mut progress)) = claimed else {
            return Ok(None);
        };
        let to: BTreeSet<String> = match &notifier.channel {
            Channel::Email(mail) => mail.to.iter().cloned().collect(),
            _ => BTreeSet::new(),
        };
        if let Some(first) = progress.trim(queued - ALERTS_KEPT as i64 + 1, &to) {
            let error = Some("a recipient who lacked it has been removed");
            self.give_up_alerts(name, &(first..=progress.sent), error, now)?;
            self.report_undelivered(name, now)?;
        }
        let mut head = self.all(
            "SELECT place, tries, alert FROM alerts WHERE notifier = ?1 AND state = 'pending' AND place > ?2 \
             ORDER BY place LIMIT ?3",
            params![name, progress.sent, DIGEST_UP_TO],
            |row| Ok((row.number::<i64>(0)?, row.number::<u32>(1)?, row.json::<Alert>(2)?)),
        )?;
        // New alerts and backlogs take turns, so that neither can starve the other.
        let backlog = (progress.backlogs.iter().enumerate())
            .filter(|(_, it)| end_of_wait(it.ready_at, now) <= now)
            .min_by_key(|(_, it)| it.ready_at)
            .filter(|_| head.is_empty() || claim % 2 == 0)
            .map(|(index, _)| index);
        let mut recipients = &to - &progress.behind();
        if let Some(backlog) = backlog.map(|index| &progress.backlogs[index]) {
            let (last, tries) =
                (backlog.tried).map_or((progress.sent, 0), |it| (it.last, it.tries));
            // What was given up for other recipients may still reach these.
            head = self.all(
                "SELECT place, alert FROM alerts WHERE notifier = ?1 AND place BETWEEN ?2 AND ?3 ORDER BY place LIMIT ?4",
                params![name, backlog.first, last, DIGEST_UP_TO],
                |row| Ok((row.number(0)?, tries, row.json(1)?)),
            )?;
            recipients.clone_from(&backlog.recipients);
        }
        // What has been tried goes again as it was, so that its receiver can tell a repeat.
        match head.iter().take_while(|(_, tries, _)| *tries > 0).count() {
            0 => head.truncate(fitting(head.iter().map(|(_, _, alert)| alert))),
            tried => head.truncate(tried),
        }
        let (Some(&(first, ..)), Some(&(last, tries, _))) = (head.first(), head.last()) else {
            return self.put_progress(name, &progress).map(|()| None);
        };
        let tries = tries + 1;
        if let Some(index) = backlog {
            progress.backlogs[index].tried = Some(Tried { last, tries });
        }
        self.put_progress(name, &progress)?;
        let lease = later(now, notifier.timeout.saturating_add(LEASE_MARGIN));
        self.execute(
            "UPDATE notifiers SET leased_until = ?2 WHERE name = ?1",
            params![name, lease],
        )?;
        self.execute(
            "UPDATE alerts SET tries = tries + 1 WHERE notifier = ?1 AND state = 'pending' AND place BETWEEN ?2 AND ?3",
            params![name, first, last],
        )?;
        Ok(Some(Parcel {
            name: name.to_owned(),
            notifier,
            alerts: head.into_iter().map(|(_, _, alert)| alert).collect(),
            tries,
            told: &to - &recipients,
            recipients,
            is_backlog: backlog.is_some(),
            claim,
            positions: first..=last,
        }))
    }

    /// Records how a try ended, and lets the notifier rest for `pause`. A claim that has lapsed and been taken changes nothing.
    ///
    /// If a pending mail has reached some recipients, only the others rest that long.
    pub fn settle_alerts(
        &mut self,
        parcel: &Parcel,
        state: DeliveryState,
        error: Option<&str>,
        now: Timestamp,
        pause: Duration,
    ) -> Result<()> {
        self.driver.lock_alerts()?;
        let name = parcel.name.as_str();
        let sql = "SELECT progress FROM notifiers WHERE name = ?1 AND claims = ?2";
        let read = |row: Row<'_>| Ok(row.json::<Progress>(0).unwrap_or_default());
        let Some(mut progress) = self.first(sql, params![name, parcel.claim], read)? else {
            return Ok(());
        };
        let rest = progress.settle(parcel, state, now, pause);
        let sql = "UPDATE notifiers SET leased_until = 0, ready_at = ?2 WHERE name = ?1";
        self.execute(sql, params![name, later(now, rest)])?;
        if state == DeliveryState::Failed {
            self.give_up_alerts(name, &parcel.positions, error, now)?;
        } else {
            self.execute(
                "UPDATE alerts SET error = ?4, tried_at = ?5 \
                 WHERE notifier = ?1 AND state = 'pending' AND place BETWEEN ?2 AND ?3",
                params![
                    name,
                    *parcel.positions.start(),
                    *parcel.positions.end(),
                    error,
                    now
                ],
            )?;
        }
        self.put_progress(name, &progress)?;
        let is_time_to_report = match state {
            DeliveryState::Pending => false,
            // In a queue that a backlog has filled, each report would push out an alert and call for another.
            DeliveryState::Delivered => progress.backlogs.is_empty(),
            // With nothing new left to try, the report finds out when the notifier works again.
            // One that was itself refused waits for the next success, or there would be no end.
            DeliveryState::Failed => {
                let sql = "SELECT place FROM alerts WHERE notifier = ?1 AND state = 'pending' AND place > ?2 LIMIT 1";
                let new = self.first(sql, params![name, progress.sent], |_| Ok(()))?;
                !parcel.is_loss_report() && (new.is_none() || parcel.is_backlog)
            }
        };
        if is_time_to_report {
            self.report_undelivered(name, now)?;
        }
        Ok(())
    }

    /// Stores `progress`. The alerts for which nobody waits any more are delivered.
    fn put_progress(&mut self, name: &str, progress: &Progress) -> Result<()> {
        let sql = "UPDATE notifiers SET progress = ?2 WHERE name = ?1";
        self.execute(sql, params![name, Value::json(progress)?])?;
        let sql = "UPDATE alerts SET state = 'delivered' WHERE notifier = ?1 AND state = 'pending' AND place <= ?2";
        self.execute(sql, params![name, progress.finished()])
            .map(drop)
    }

    /// Counts each alert once: not one that was dropped meanwhile, or given up for other recipients.
    fn give_up_alerts(
        &mut self,
        name: &str,
        positions: &RangeInclusive<i64>,
        error: Option<&str>,
        now: Timestamp,
    ) -> Result<()> {
        let lost = self.all(
            "UPDATE alerts SET state = 'failed', error = ?4, tried_at = ?5 \
             WHERE notifier = ?1 AND state = 'pending' AND place BETWEEN ?2 AND ?3 RETURNING alert",
            params![name, *positions.start(), *positions.end(), error, now],
            |row| Ok(row.json(0).map_or(1, |alert| weight(&alert))),
        )?;
        self.count_undelivered(name, lost.into_iter().sum())
    }

    fn count_undelivered(&mut self, name: &str, count: u64) -> Result<()> {
        let sql = "UPDATE notifiers SET undelivered = undelivered + ?2 WHERE name = ?1";
        self.execute(sql, params![name, count.cast_signed()])
            .map(drop)
    }

    /// Queues the report of a notifier's losses, if it has any that it has not been told of.
    fn report_undelivered(&mut self, name: &str, now: Timestamp) -> Result<()> {
        let sql = "SELECT undelivered FROM notifiers WHERE name = ?1 AND undelivered > 0";
        if let Some(count) = self.first(sql, params![name], |row| row.number(0))? {
            let sql = "UPDATE notifiers SET undelivered = 0 WHERE name = ?1";
            self.execute(sql, params![name])?;
            self.queue_alert(&mut Alert::undelivered(count, now), &[name.to_owned()])?;
        }
        Ok(())
    }
}
