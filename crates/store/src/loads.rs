//! A load of definitions: staged in slices, put in force at once, and then applied in slices.
//!
//! There is one at a time. Its writers must be [exclusive](crate::Store::write).

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use tocsin_engine::{Definition, JobName, Origin};

use crate::batch::{Batch, row};
use crate::calendars::without_days;
use crate::driver::{Row, params};
use crate::{Owner, Reader, Result, Writer};

/// A column for any query, which is 1 while a load is being applied.
pub(crate) const IS_LOADING: &str =
    "(SELECT count(*) FROM loads WHERE id = 1 AND state = 'applying')";

/// The latest load.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Load {
    /// Counts the loads that were begun.
    pub number: i64,
    /// The number of the last one that was put in force.
    pub in_force: i64,
    /// Whose definitions it changes.
    pub owner: Owner,
    /// How far it has come.
    pub state: LoadState,
}

/// How far a load has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LoadState {
    /// It has no effect yet, and was last added to at this time.
    Staging(Timestamp),
    /// It is in force, and some jobs have yet to follow it.
    Applying,
    /// It has been applied, or given up.
    #[default]
    Over,
}

/// What a load does to one job.
#[derive(Clone, Debug)]
pub enum JobEdit {
    /// It gets a definition, which only names its calendar.
    Define {
        /// That definition.
        definition: Definition,
        /// The name that it has had until now, if that is another.
        from: Option<JobName>,
    },
    /// It becomes absent, unless it goes on under another name.
    Leave {
        /// That name.
        to: Option<JobName>,
    },
    /// It only passes to the load's owner.
    Adopt,
}

impl JobEdit {
    /// The other name, if it is half of a rename.
    pub fn partner(&self) -> Option<&JobName> {
        match self {
            Self::Define { from: other, .. } | Self::Leave { to: other } => other.as_ref(),
            Self::Adopt => None,
        }
    }
}

/// An edit as it is stored, so that it can be encoded outside any transaction.
#[derive(Debug)]
pub struct StagedEdit {
    name: JobName,
    action: &'static str,
    partner: Option<JobName>,
    /// `spec`, `inherited` and `definition`.
    texts: [String; 3],
}

impl StagedEdit {
    /// Encodes the edit of the job `name`.
    pub fn new(name: JobName, edit: JobEdit) -> Result<Self> {
        let partner = edit.partner().cloned();
        let (action, texts) = match edit {
            JobEdit::Define { definition, .. } => {
                let job = serde_json::to_string(&without_days(&definition.job))?;
                ("define", [definition.spec, definition.inherited, job])
            }
            JobEdit::Leave { .. } => ("leave", Default::default()),
            JobEdit::Adopt => ("adopt", Default::default()),
        };
        Ok(Self {
            name,
            action,
            partner,
            texts,
        })
    }

    /// Roughly how much it takes to store.
    pub fn bytes(&self) -> usize {
        self.texts.iter().map(String::len).sum()
    }
}

/// Edits by job. One that cannot be read has its error, and does not hold up the rest.
pub type JobEdits = BTreeMap<JobName, Result<JobEdit>>;

const EDITS: &str = "SELECT name, action, partner, spec, inherited, definition FROM staged_edits";

static DELETE_EDITS: Batch<2> = Batch::delete("staged_edits", "name TEXT, load BIGINT");

fn edit(row: Row<'_>) -> Result<JobEdit> {
    let partner = row.optional(2, Row::parse)?;
    Ok(match row.text(1)? {
        "leave" => JobEdit::Leave { to: partner },
        "adopt" => JobEdit::Adopt,
        _ => JobEdit::Define {
            definition: Definition {
                origin: Origin::File,
                spec: row.text(3)?.to_owned(),
                inherited: row.text(4)?.to_owned(),
                job: Arc::new(row.json(5)?),
            },
            from: partner,
        },
    })
}

impl Reader<'_> {
    /// The latest load.
    pub fn load(&mut self) -> Result<Load> {
        let sql = "SELECT number, in_force, owner, state, staged_at FROM loads WHERE id = 1";
        let load = self.first(sql, params![], |row| {
            Ok(Load {
                number: row.number(0)?,
                in_force: row.number(1)?,
                owner: Owner::read(row.text(2)?),
                state: match row.text(3)? {
                    "staging" => LoadState::Staging(row.time(4)?),
                    "applying" => LoadState::Applying,
                    _ => LoadState::Over,
                },
            })
        })?;
        Ok(load.unwrap_or_default())
    }

    /// The edits that `load` has yet to make of these jobs.
    pub fn edits_of<'n>(
        &mut self,
        load: &Load,
        names: impl IntoIterator<Item = &'n JobName>,
    ) -> Result<JobEdits> {
        static NAMED: Batch<2> = Batch::query("load BIGINT, name TEXT", |[load, name]| {
            format!("{EDITS} WHERE load = {load} AND name = {name}")
        });
        let mut edits = JobEdits::new();
        let names = names.into_iter().map(|name| row![load.number, name]);
        self.query_batch(&NAMED, names, |row| {
            edits.insert(row.parse(0)?, edit(row));
            Ok(())
        })?;
        Ok(edits)
    }

    /// Up to `limit` of the edits that `load` has yet to make.
    pub fn next_edits(&mut self, load: &Load, limit: usize) -> Result<JobEdits> {
        let sql = format!("{EDITS} WHERE load = ?1 ORDER BY name LIMIT ?2");
        let edits = self.all(&sql, params![load.number, limit], |row| {
            Ok((row.parse(0)?, edit(row)))
        })?;
        Ok(edits.into_iter().collect())
    }

    /// Up to `limit` of the edits of loads that were given up, by job and load.
    pub fn abandoned_edits(&mut self, limit: usize) -> Result<Vec<(JobName, i64)>> {
        let load = self.load()?;
        let before = load.number + i64::from(load.state == LoadState::Over);
        let sql =
            "SELECT name, load FROM staged_edits WHERE load < ?1 ORDER BY load, name LIMIT ?2";
        self.all(sql, params![before, limit], |row| {
            Ok((row.parse(0)?, row.number(1)?))
        })
    }
}

impl Writer<'_> {
    /// Begins a load, and gives up any that is being staged. None may be being applied.
    pub fn begin_load(&mut self, owner: &Owner, now: Timestamp) -> Result<i64> {
        let number = self.load()?.number + 1;
        self.execute(
            "INSERT INTO loads (id, number, in_force, owner, state, staged_at) VALUES (1, ?1, 0, ?2, 'staging', ?3) \
             ON CONFLICT (id) DO UPDATE SET number = ?1, owner = ?2, state = 'staging', staged_at = ?3",
            params![number, owner.stored(), now],
        )?;
        Ok(number)
    }

    /// Adds edits to the load of this number. Returns `false` if that has been given up, as it is
    /// when one of these names belongs to a job of the API.
    pub fn stage(&mut self, number: i64, edits: &[StagedEdit], now: Timestamp) -> Result<bool> {
        let sql =
            "UPDATE loads SET staged_at = ?2 WHERE id = 1 AND number = ?1 AND state = 'staging'";
        if self.execute(sql, params![number, now])? == 0 {
            return Ok(false);
        }
        let is_added = self.add_edits(number, edits)?;
        if !is_added {
            self.end_load(number)?;
        }
        Ok(is_added)
    }

    /// Adds edits of further jobs to the load of this number, with effect at once. Returns `false`,
    /// and changes nothing, unless that is being applied and no name belongs to a job of the API.
    pub fn amend_load(&mut self, number: i64, edits: &[StagedEdit]) -> Result<bool> {
        let load = self.load()?;
        Ok((load.number, load.state) == (number, LoadState::Applying)
            && self.add_edits(number, edits)?)
    }

    fn add_edits(&mut self, number: i64, edits: &[StagedEdit]) -> Result<bool> {
        static TAKEN: Batch<1> = Batch::query("name TEXT", |[name]| {
            format!(
                "SELECT name FROM jobs WHERE name = {name} AND origin = 'api' \
                 AND (SELECT removed FROM job_states WHERE job_states.name = jobs.name) = 0"
            )
        });
        static STAGE: Batch<7> = Batch::insert(
            "staged_edits",
            "load BIGINT, name TEXT, action TEXT, partner TEXT, spec TEXT, inherited TEXT, definition TEXT",
        );
        let mut is_taken = false;
        self.query_batch(&TAKEN, edits.iter().map(|it| row![&it.name]), |_| {
            is_taken = true;
            Ok(())
        })?;
        if is_taken {
            return Ok(false);
        }
        let rows = edits.iter().map(|it| {
            let [spec, inherited, job] = it.texts.each_ref().map(String::as_str);
            row![
                number,
                &it.name,
                it.action,
                it.partner.as_ref(),
                spec,
                inherited,
                job
            ]
        });
        self.execute_batch(&STAGE, rows).map(|_| true)
    }

    /// Gives up the load that is being staged if it has an edit of `name`, which the API is taking.
    pub fn take_name_from_load(&mut self, name: &JobName) -> Result<()> {
        let sql = "UPDATE loads SET state = 'over' WHERE id = 1 AND state = 'staging' \
            AND (SELECT load FROM staged_edits WHERE load = loads.number AND name = ?1) IS NOT NULL";
        self.execute(sql, params![name]).map(drop)
    }

    /// Puts the load that has been staged in force.
    pub fn enforce_load(&mut self) -> Result<()> {
        let sql = "UPDATE loads SET state = 'applying', in_force = number WHERE id = 1";
        self.execute(sql, params![]).map(drop)
    }

    /// Deletes edits, by job and load.
    pub fn forget_edits<'n>(
        &mut self,
        edits: impl IntoIterator<Item = (&'n JobName, i64)>,
    ) -> Result<()> {
        let rows = edits.into_iter().map(|(name, load)| row![name, load]);
        self.execute_batch(&DELETE_EDITS, rows).map(drop)
    }

    /// Keeps these jobs from being found due or waiting, until their edits give them a step.
    pub fn await_edits<'n>(&mut self, names: impl IntoIterator<Item = &'n JobName>) -> Result<()> {
        static AWAIT: Batch<1> =
            Batch::update("job_states", 1, "name TEXT").with("wake_at = NULL, ready_since = NULL");
        self.for_jobs(&AWAIT, names)
    }

    /// Ends the load of this number, which has been applied or is being given up.
    pub fn end_load(&mut self, number: i64) -> Result<()> {
        let sql = "UPDATE loads SET state = 'over' WHERE id = 1 AND number = ?1";
        self.execute(sql, params![number])?;
        self.forget_unused_days()
    }
}
