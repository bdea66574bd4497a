//! Loading a file without a [`JobsSource`](super::JobsSource), as only tests do.

use tocsin_config::JobsFile;
use tocsin_store::Owner;

use super::staging::FileFate;
use super::{FileChanges, Turns};
use crate::{Clock, Error, Pass, Report, Scheduler};

fn load(mut turns: Turns<'_, '_, '_>, owner: &Owner, file: JobsFile) -> Result<FileChanges, Error> {
    match turns.load(owner, file)? {
        FileFate::Loaded(changes) => Ok(changes),
        FileFate::Superseded(name) => Err(Error::Unavailable(format!("{name} is superseded"))),
    }
}

impl Pass<'_, '_> {
    /// Makes `file` all that `owner` defines. A job that it lacks becomes absent.
    pub fn load_file(&mut self, owner: &Owner, file: JobsFile) -> Result<FileChanges, Error> {
        load(Turns::Within(self), owner, file)
    }
}

impl Scheduler {
    /// Does [`Pass::load_file`] in slices, as a server that starts does. It reads `clock` before each pass.
    pub fn load_file(
        &mut self,
        clock: &dyn Clock,
        owner: &Owner,
        file: JobsFile,
    ) -> Result<FileChanges, Error> {
        load(
            Turns::Starting(self, clock, &mut Report::default()),
            owner,
            file,
        )
    }
}
