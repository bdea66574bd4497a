//! Bringing the store into line with a jobs file.
//!
//! The file is compared with the store ([`plan`]), the differences are stored and then put in force
//! at once ([`staging`]), and passes carry them out ([`apply`]).

mod apply;
mod owners;
mod plan;
pub(crate) mod program;
mod renames;
mod source;
mod staging;
#[cfg(feature = "testing")]
mod testing;
mod turns;
mod unfinished;
mod versions;

pub(crate) use self::owners::{JobOwners, speaks_for};
pub use self::program::Program;
pub(crate) use self::program::program_of;
pub(crate) use self::renames::late_rename_warning;
pub use self::source::JobsSource;
pub(crate) use self::source::refused;
pub(crate) use self::staging::FileFate;
pub(crate) use self::turns::Turns;

/// What loading the jobs files did, in numbers of jobs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FileChanges {
    /// Those that are new, or back after an absence.
    pub added: usize,
    /// Those whose table, or what it takes from its file or calendar, is different.
    pub changed: usize,
    /// Those that have another name.
    pub renamed: usize,
    /// Those that the files no longer have.
    pub absent: usize,
    /// The rest.
    pub unchanged: usize,
}

impl FileChanges {
    fn log(self) {
        let Self {
            added,
            changed,
            renamed,
            absent,
            unchanged,
        } = self;
        tracing::info!(added, changed, renamed, absent, unchanged, "jobs loaded");
    }
}
