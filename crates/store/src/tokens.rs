//! API tokens, of which only hashes are kept.

use tocsin_api::{Role, Token};

use crate::driver::{Row, Value, params};
use crate::{Error, Reader, Result, Writer};

fn token(row: Row<'_>) -> Result<Token> {
    let word = row.text(1)?;
    let role = Role::ALL.iter().find(|role| role.as_str() == word);
    Ok(Token {
        name: row.text(0)?.to_owned(),
        role: *role.ok_or_else(|| Error::Unreadable(format!("unknown role `{word}`")))?,
        created_at: row.time(2)?,
        job: row.optional(3, Row::parse)?,
        grant: row.optional(4, Row::json)?.unwrap_or_default(),
    })
}

impl Reader<'_> {
    /// The token with this hash.
    pub fn token(&mut self, hash: &str) -> Result<Option<Token>> {
        let sql = "SELECT name, role, created_at, job, takes FROM tokens WHERE hash = ?1";
        self.first(sql, params![hash], token)
    }

    /// Whether a worker could register.
    pub fn has_worker_token(&mut self) -> Result<bool> {
        let sql = "SELECT 1 FROM tokens WHERE role = ?1 LIMIT 1";
        let found = self.first(sql, params![Role::Worker.as_str()], |_| Ok(()))?;
        Ok(found.is_some())
    }

    /// Up to `limit` tokens whose names sort after `after`.
    pub fn tokens(&mut self, after: &str, limit: usize) -> Result<Vec<Token>> {
        let sql = "SELECT name, role, created_at, job, takes FROM tokens WHERE name > ?1 ORDER BY name LIMIT ?2";
        self.all(sql, params![after, limit], token)
    }
}

impl Writer<'_> {
    /// Stores a token. Returns false, and changes nothing, if its name is taken.
    pub fn add_token(&mut self, token: &Token, hash: &str) -> Result<bool> {
        let takes = (!token.grant.is_empty()).then(|| Value::json(&token.grant));
        let added = self.execute(
            "INSERT INTO tokens (name, hash, role, created_at, job, takes) VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT (name) DO NOTHING",
            params![token.name.as_str(), hash, token.role.as_str(), token.created_at, token.job.as_ref(), takes.transpose()?],
        )?;
        Ok(added == 1)
    }

    /// Deletes a token. Returns whether there was one.
    pub fn revoke_token(&mut self, name: &str) -> Result<bool> {
        Ok(self.execute("DELETE FROM tokens WHERE name = ?1", params![name])? == 1)
    }
}
