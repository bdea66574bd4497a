//! The database's format, and the migrations that lead to it.

mod columns;
mod definitions;
mod files;
mod portable;
mod zones;

use crate::driver::{Backend, params};
use crate::{Error, Reader, Result, Writer};

/// Format N is what the first N scripts make. A released script never changes.
const MIGRATIONS: &[&str] = &[
    include_str!("migrations/0001.sql"),
    include_str!("migrations/0002.sql"),
    include_str!("migrations/0003.sql"),
];

/// The newest format that this release knows.
pub(crate) const FORMAT: i64 = MIGRATIONS.len() as i64;

/// PostgreSQL's index entries hold about 2,700 bytes, and a path may be longer.
const HASHED_PATHS: &str = "ALTER TABLE seen_files DROP CONSTRAINT seen_files_pkey, REPLICA IDENTITY FULL; \
    CREATE UNIQUE INDEX seen_files_key ON seen_files (job, sha256(path))";

/// Makes the text columns that this transaction has added sort as SQLite's do, whatever the database's locale.
const SORT_BYTEWISE: &str = r#"DO $$ DECLARE change text; BEGIN
    FOR change IN SELECT format('ALTER TABLE %s %s', attrelid::regclass,
            string_agg(format('ALTER %I TYPE text COLLATE "C"', attname), ', '))
        FROM pg_attribute JOIN pg_class ON pg_class.oid = attrelid
        WHERE relkind = 'r' AND atttypid = 'text'::regtype AND age(pg_attribute.xmin) = 0
        AND attcollation <> (SELECT oid FROM pg_collation WHERE collname = 'C' AND collnamespace = 'pg_catalog'::regnamespace)
        GROUP BY attrelid
    LOOP EXECUTE change; END LOOP; END $$"#;

/// The database's format, which is 0 if it is empty. Writes nothing.
pub(crate) fn format(db: &mut Reader<'_>) -> Result<usize> {
    let tables = db.driver.tables()?;
    if !tables.iter().any(|table| table == "tocsin_format") {
        return if tables.is_empty() {
            Ok(0)
        } else {
            Err(Error::Foreign)
        };
    }
    let found = db.first("SELECT max(version) FROM tocsin_format", params![], |row| {
        row.number(0)
    })?;
    match found.unwrap_or(0) {
        found if found <= MIGRATIONS.len() => Ok(found),
        found => Err(Error::Newer {
            found: found as i64,
            known: FORMAT,
        }),
    }
}

pub(crate) fn migrate(db: &mut Writer<'_>) -> Result<()> {
    for (done, script) in MIGRATIONS.iter().enumerate().skip(format(db)?) {
        db.driver.allow_long_calls()?;
        db.driver.script(script)?;
        if db.driver.backend() == Backend::Postgres {
            db.driver.script(SORT_BYTEWISE)?;
            if done == 0 {
                db.driver.script(HASHED_PATHS)?;
            }
        }
        if done + 1 == 3 {
            db.migrate_calendars()?;
            portable::migrate(db)?;
            columns::fill_from_jobs(db)?;
            columns::fill_from_runs(db)?;
            zones::migrate(db)?;
            db.fold_tags()?;
            db.find_failures()?;
            files::migrate(db)?;
        }
        db.execute(
            "INSERT INTO tocsin_format (version) VALUES (?1)",
            params![done + 1],
        )?;
    }
    Ok(())
}
