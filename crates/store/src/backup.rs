//! Copying an SQLite file that a server may be using.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::Result;
use crate::copy::unfit;
use crate::driver::{Driver, params};
use crate::sqlite::Sqlite;

/// Writes what the SQLite file `from` held at one instant into `to`, which is empty or missing.
///
/// It does not hold up a server, and takes a database of any format. It does not sync `to`.
pub fn back_up(from: &Path, to: &Path) -> Result<()> {
    let refused = |cause: &dyn std::fmt::Display| unfit(&from.display(), cause);
    from.metadata().map_err(|error| refused(&error))?;
    let mut source = Sqlite::open(from).map_err(|error| refused(&error))?;
    let tables = source.tables().map_err(|error| refused(&error))?;
    if !tables.iter().any(|table| table == "tocsin_format") {
        return Err(refused(&"it holds none of Tocsin's tables"));
    }
    let sql = "VACUUM INTO CAST(?1 AS TEXT)";
    source
        .execute(sql, params![to.as_os_str().as_bytes()])
        .map(drop)
}
