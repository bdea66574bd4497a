//! Whose definitions hold each name, where programs and servers share a database.

use std::collections::BTreeMap;
use std::fmt;

use crate::batch::{Batch, row};
use crate::driver::params;
use crate::{Reader, Result, Writer};

/// A set of definitions that is loaded as a whole, and leaves the others alone.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Owner {
    /// The jobs file of `tocsin serve`.
    #[default]
    Servers,
    /// The code of the program of this name.
    Code(String),
    /// That program's jobs file.
    File(String),
}

impl Owner {
    /// The program's name.
    pub fn program(&self) -> Option<&str> {
        match self {
            Self::Servers => None,
            Self::Code(name) | Self::File(name) => Some(name),
        }
    }

    pub(crate) fn stored(&self) -> String {
        match self {
            Self::Servers => String::new(),
            Self::Code(name) => format!("code:{name}"),
            Self::File(name) => format!("file:{name}"),
        }
    }

    pub(crate) fn read(text: &str) -> Self {
        match text.split_once(':') {
            Some(("code", name)) => Self::Code(name.into()),
            Some((_, name)) => Self::File(name.into()),
            None => Self::Servers,
        }
    }
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Servers => f.write_str("the jobs file of `tocsin serve`"),
            Self::Code(name) => write!(f, "the program `{name}`"),
            Self::File(name) => write!(f, "the jobs file of the program `{name}`"),
        }
    }
}

/// What has an owner.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Named {
    /// A job. Those of [`Owner::Servers`], which may be very many, are not listed.
    Job,
    /// A pool.
    Pool,
    /// A calendar.
    Calendar,
    /// A maintenance that recurs.
    Maintenance,
    /// A notifier.
    Notifier,
    /// A notifier that its owner has let go of. Anyone may take its name.
    FormerNotifier,
}

impl Named {
    /// Its noun.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Job => "job",
            Self::Pool => "pool",
            Self::Calendar => "calendar",
            Self::Maintenance => "maintenance",
            Self::Notifier => "notifier",
            Self::FormerNotifier => "former notifier",
        }
    }
}

impl Reader<'_> {
    /// The owner of each name of one kind.
    pub fn owners(&mut self, kind: Named) -> Result<BTreeMap<String, Owner>> {
        let sql = "SELECT name, owner FROM owners WHERE kind = ?1";
        let rows = self.all(sql, params![kind.as_str()], |row| {
            Ok((row.text(0)?.to_owned(), Owner::read(row.text(1)?)))
        })?;
        Ok(rows.into_iter().collect())
    }

    /// The owner of one name.
    pub fn owner(&mut self, kind: Named, name: &str) -> Result<Owner> {
        let sql = "SELECT owner FROM owners WHERE kind = ?1 AND name = ?2";
        let owner = self.first(sql, params![kind.as_str(), name], |row| {
            Ok(Owner::read(row.text(0)?))
        })?;
        Ok(owner.unwrap_or_default())
    }
}

impl Writer<'_> {
    /// Gives a name to `owner`, or to nobody. While it has one, replacing its kind does not remove it.
    pub fn set_owner(&mut self, kind: Named, name: &str, owner: Option<&Owner>) -> Result<()> {
        self.set_owners(kind, [name], owner)
    }

    /// Does [`set_owner`](Self::set_owner) for different names.
    pub fn set_owners<'n>(
        &mut self,
        kind: Named,
        names: impl IntoIterator<Item = &'n str>,
        owner: Option<&Owner>,
    ) -> Result<()> {
        static DELETE: Batch<2> = Batch::delete("owners", "name TEXT, kind TEXT");
        static SET: Batch<3> = Batch::insert("owners", "name TEXT, kind TEXT, owner TEXT")
            .with("ON CONFLICT (kind, name) DO UPDATE SET owner = excluded.owner");
        let (names, kind) = (names.into_iter(), kind.as_str());
        match owner {
            Some(owner) => self.execute_batch(&SET, names.map(|it| row![it, kind, owner.stored()])),
            None => self.execute_batch(&DELETE, names.map(|it| row![it, kind])),
        }
        .map(drop)
    }

    /// Gives `program` all that any program has.
    pub fn take_over_programs(&mut self, program: &str) -> Result<()> {
        let sql = "UPDATE owners SET owner = CASE WHEN owner LIKE 'code:%' THEN ?1 ELSE ?2 END WHERE owner <> ''";
        let (code, file) = (Owner::Code(program.into()), Owner::File(program.into()));
        self.execute(sql, params![code.stored(), file.stored()])
            .map(drop)
    }

    /// Gives all that `from` has to `to`.
    pub fn change_owner(&mut self, from: &Owner, to: &Owner) -> Result<()> {
        let sql = "UPDATE owners SET owner = ?2 WHERE owner = ?1";
        self.execute(sql, params![from.stored(), to.stored()])
            .map(drop)
    }
}
