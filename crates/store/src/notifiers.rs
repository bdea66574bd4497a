//! Notifiers, and the flood control in front of them.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use tocsin_engine::secrecy::Written;
use tocsin_engine::{Alert, AlertKind, EnvFiles, FloodGate, JobName, Notifier};

use crate::driver::{Value, params};
use crate::{Reader, Result, Writer};

impl Reader<'_> {
    /// Each notifier's name, and whether it hears of what names none.
    pub fn notifiers(&mut self) -> Result<BTreeMap<String, bool>> {
        self.notifiers_where("absent_since IS NULL")
    }

    /// The same of those that have left the jobs file. Their alerts wait for them.
    pub fn absent_notifiers(&mut self) -> Result<BTreeMap<String, bool>> {
        self.notifiers_where("absent_since IS NOT NULL")
    }

    fn notifiers_where(&mut self, condition: &str) -> Result<BTreeMap<String, bool>> {
        let sql = format!("SELECT name, is_default FROM notifiers WHERE {condition}");
        let rows = self.all(&sql, params![], |row| {
            Ok((row.text(0)?.to_owned(), row.number::<i64>(1)? != 0))
        })?;
        Ok(rows.into_iter().collect())
    }

    /// A notifier's definition, unless it is damaged.
    pub fn notifier(&mut self, name: &str) -> Result<Option<Notifier>> {
        let sql = "SELECT definition FROM notifiers WHERE name = ?1";
        Ok((self.first(sql, params![name], |row| Ok(row.json(0).ok()))?).flatten())
    }

    /// The variables that any notifier refers to, which no job inherits.
    pub fn notifier_variables(&mut self) -> Result<BTreeSet<String>> {
        Ok(self.notifier_secrets()?.0)
    }

    /// Those variables, and the notifiers' `env_file`s.
    pub fn notifier_secrets(&mut self) -> Result<(BTreeSet<String>, BTreeSet<EnvFiles>)> {
        // A damaged notifier must not stop the scheduler.
        let read = |row: crate::driver::Row<'_>| Ok(row.json::<Notifier>(0).ok());
        let notifiers = self.all("SELECT definition FROM notifiers", params![], read)?;
        let notifiers = notifiers.iter().flatten();
        let variables = (notifiers.clone()).flat_map(|it| Written::of_notifier(it).variables);
        let files = notifiers.map(|it| it.env_file.clone());
        let files = files.filter(|it| !it.is_empty());
        Ok((variables.collect(), files.collect()))
    }

    /// When the first alert that is held back is due.
    pub fn next_release(&mut self) -> Result<Option<Timestamp>> {
        let sql = "SELECT release_at FROM flood_gates WHERE release_at IS NOT NULL ORDER BY release_at LIMIT 1";
        self.first(sql, params![], |row| row.time(0))
    }
}

impl Writer<'_> {
    /// Replaces the notifiers. One that is left out becomes absent, and one that changed is tried at once.
    pub fn set_notifiers(
        &mut self,
        notifiers: &BTreeMap<String, Notifier>,
        defaults: &BTreeSet<String>,
        now: Timestamp,
    ) -> Result<()> {
        self.driver.lock_alerts()?;
        let owned = self.owners(crate::Named::Notifier)?;
        for name in self.notifiers()?.into_keys() {
            if !notifiers.contains_key(&name) && !owned.contains_key(&name) {
                let sql = "UPDATE notifiers SET absent_since = ?2 WHERE name = ?1";
                self.execute(sql, params![name, now])?;
            }
        }
        for (name, notifier) in notifiers {
            self.execute(
                "INSERT INTO notifiers (name, definition, is_default) VALUES (?1, ?2, ?3) \
                 ON CONFLICT (name) DO UPDATE SET definition = ?2, is_default = ?3, absent_since = NULL, \
                 ready_at = CASE WHEN notifiers.definition = ?2 THEN notifiers.ready_at ELSE 0 END",
                params![
                    name.as_str(),
                    Value::json(notifier)?,
                    defaults.contains(name)
                ],
            )?;
        }
        Ok(())
    }

    /// Deletes the notifiers that became absent before `before`, with their alerts.
    pub fn forget_notifiers(&mut self, before: Timestamp) -> Result<()> {
        self.driver.lock_alerts()?;
        let sql = "DELETE FROM alerts WHERE notifier IN (SELECT name FROM notifiers WHERE absent_since < ?1)";
        self.execute(sql, params![before])?;
        self.execute(
            "DELETE FROM notifiers WHERE absent_since < ?1",
            params![before],
        )
        .map(drop)
    }

    /// Puts an alert through its flood gate, and gives what is to be sent now.
    pub fn offer_alert(&mut self, alert: Alert, now: Timestamp) -> Result<Option<Alert>> {
        self.driver.lock_alerts()?;
        let job = alert.job.as_ref().map_or("", JobName::as_str).to_owned();
        let kind = alert.kind.ends().unwrap_or(alert.kind);
        let trouble = format!("{kind} {}", alert.subject.as_deref().unwrap_or_default());
        let mut gate = self.gate(&job, &trouble)?;
        let passed = gate.offer(alert, now);
        self.put_gate(&job, &trouble, &gate)?;
        Ok(passed)
    }

    /// Takes up to `limit` alerts that were held back until `now`.
    pub fn release_alerts(&mut self, now: Timestamp, limit: usize) -> Result<Vec<Alert>> {
        // Most calls find nothing, and need not queue for the lock.
        if self.next_release()?.is_none_or(|first| first > now) {
            return Ok(Vec::new());
        }
        self.driver.lock_alerts()?;
        let sql = "SELECT job, trouble, gate FROM flood_gates WHERE release_at <= ?1 ORDER BY release_at LIMIT ?2";
        let due = self.all(sql, params![now, limit], |row| {
            let gate: FloodGate = row.json(2).unwrap_or_default();
            Ok((row.text(0)?.to_owned(), row.text(1)?.to_owned(), gate))
        })?;
        let mut alerts = Vec::new();
        for (job, trouble, mut gate) in due {
            if let Some(end) = gate.held_end().filter(|it| it.kind == AlertKind::Recovered)
                && let Some(Ok(Some(stored))) = end.job.as_ref().map(|name| self.job(name))
                && self.is_late(&stored.name, &stored.definition.job, &stored.state, now)?
            {
                // It is no longer true, for now.
                end.at = now;
            }
            alerts.extend(gate.release(now));
            self.put_gate(&job, &trouble, &gate)?;
        }
        Ok(alerts)
    }

    /// Lets the next alert of each of `kinds` about a job go at once.
    pub fn calm_troubles(&mut self, job: &JobName, kinds: &[AlertKind]) -> Result<()> {
        self.driver.lock_alerts()?;
        for kind in kinds {
            let trouble = format!("{kind} ");
            let mut gate = self.gate(job.as_str(), &trouble)?;
            if gate.is_troubled() {
                gate.calm();
                self.put_gate(job.as_str(), &trouble, &gate)?;
            }
        }
        Ok(())
    }

    /// Drops the alert of `kind` about a job that is held back, if one is.
    pub fn withdraw_alert(&mut self, job: &JobName, kind: AlertKind) -> Result<()> {
        self.driver.lock_alerts()?;
        let trouble = format!("{kind} ");
        let mut gate = self.gate(job.as_str(), &trouble)?;
        if gate.is_troubled() {
            gate.withdraw();
            self.put_gate(job.as_str(), &trouble, &gate)?;
        }
        Ok(())
    }

    /// Forgets what was said and held back about a job.
    pub fn forget_troubles(&mut self, job: &JobName) -> Result<()> {
        self.driver.lock_alerts()?;
        self.execute("DELETE FROM flood_gates WHERE job = ?1", params![job])
            .map(drop)
    }

    /// Whether the last that was raised of this kind, about no job, is the trouble and not its end.
    pub fn is_troubled(&mut self, kind: AlertKind) -> Result<bool> {
        Ok(self.gate("", &format!("{kind} "))?.is_troubled())
    }

    fn gate(&mut self, job: &str, trouble: &str) -> Result<FloodGate> {
        let sql = "SELECT gate FROM flood_gates WHERE job = ?1 AND trouble = ?2";
        // A damaged gate costs one early alert, and must not stop the scheduler.
        let gate = self.first(sql, params![job, trouble], |row| Ok(row.json(0).ok()))?;
        Ok(gate.flatten().unwrap_or_default())
    }

    fn put_gate(&mut self, job: &str, trouble: &str, gate: &FloodGate) -> Result<()> {
        self.execute(
            "INSERT INTO flood_gates (job, trouble, release_at, gate) VALUES (?1, ?2, ?3, ?4) \
             ON CONFLICT (job, trouble) DO UPDATE SET release_at = ?3, gate = ?4",
            params![
                job,
                trouble,
                Value::deadline(gate.release_at()),
                Value::json(gate)?
            ],
        )
        .map(drop)
    }
}
