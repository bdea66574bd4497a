//! Sign-ins to the web pages, of which only hashes are kept.

use jiff::Timestamp;

use crate::driver::params;
use crate::{Reader, Result, Writer};

impl Reader<'_> {
    /// The hash of the token that began a session, unless the session has ended by `now`.
    pub fn session_token(&mut self, hash: &str, now: Timestamp) -> Result<Option<String>> {
        let sql = "SELECT token FROM sessions WHERE hash = ?1 AND expires_at > ?2";
        self.first(sql, params![hash, now], |row| Ok(row.text(0)?.to_owned()))
    }
}

impl Writer<'_> {
    /// Stores a session that lasts from `now` until `expires_at`, and forgets those that have expired.
    pub fn begin_session(
        &mut self,
        hash: &str,
        token_hash: &str,
        now: Timestamp,
        expires_at: Timestamp,
    ) -> Result<()> {
        self.execute("DELETE FROM sessions WHERE expires_at <= ?1", params![now])?;
        let sql = "INSERT INTO sessions (hash, token, expires_at) VALUES (?1, ?2, ?3)";
        self.execute(sql, params![hash, token_hash, expires_at])
            .map(drop)
    }

    /// Ends a session, if there is one.
    pub fn end_session(&mut self, hash: &str) -> Result<()> {
        self.execute("DELETE FROM sessions WHERE hash = ?1", params![hash])
            .map(drop)
    }
}
