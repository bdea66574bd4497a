//! Opening the database that `--db` names.

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tocsin_store::{PostgresOptions, Store};

use super::failed;
use crate::failure::Failure;
use crate::state_dir;

pub(super) struct Database {
    pub(super) store: Store,
    /// Unset unless the database is an SQLite file.
    pub(super) file: Option<PathBuf>,
    /// What the log calls it, which holds no password.
    pub(super) name: String,
}

impl Database {
    /// `holder` is what a second server on the same file is told.
    pub(super) fn open(
        given: Option<&Path>,
        holder: &str,
        lease: Duration,
    ) -> Result<Self, Failure> {
        let path = match given {
            Some(path) if path.as_os_str() == ":memory:" => {
                return Ok(Self {
                    store: Store::in_memory().map_err(failed)?,
                    name: ":memory:".into(),
                    file: None,
                });
            }
            Some(path) if path.to_string_lossy().contains("://") => {
                let options: PostgresOptions = path.to_string_lossy().parse().map_err(failed)?;
                // A server that freezes must lose its locks well before its attempts are taken over.
                let patience = (lease / 3).clamp(Duration::from_secs(1), Duration::from_secs(5));
                let options = options.patience(patience);
                return Ok(Self {
                    name: options.to_string(),
                    store: Store::postgres(options).map_err(failed)?,
                    file: None,
                });
            }
            // Absolute, so that SQLite cannot take it for a `file:` address.
            Some(path) => std::path::absolute(path).map_err(failed)?,
            None => state_dir::folder()?.join("tocsin.db"),
        };
        make_folder_for(&path)?;
        Ok(Self {
            store: Store::sqlite(&path, holder).map_err(failed)?,
            name: path.display().to_string(),
            file: Some(path),
        })
    }
}

/// Makes the folders above `file` that are missing, for their owner alone.
pub(super) fn make_folder_for(file: &Path) -> Result<(), Failure> {
    let Some(folder) = file.parent() else {
        return Ok(());
    };
    let made = DirBuilder::new().recursive(true).mode(0o700).create(folder);
    made.map_err(|error| {
        failed(format!(
            "cannot make the folder {}: {error}",
            folder.display()
        ))
    })
}
