//! API tokens, of which only hashes are kept.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tocsin_engine::JobName;

use crate::driver::{Row, params};
use crate::{Error, Reader, Result, Writer};

/// What a token may do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Reads jobs, runs and logs.
    Viewer,
    /// Also triggers, pauses, cancels and sends events.
    Operator,
    /// Also defines jobs and tokens.
    Admin,
    /// Sends events, and reads nothing.
    Events,
    /// Sends heartbeats, and reads nothing.
    Heartbeat,
}

impl Role {
    /// Every role.
    pub const ALL: &[Self] = &[
        Self::Viewer,
        Self::Operator,
        Self::Admin,
        Self::Events,
        Self::Heartbeat,
    ];

    /// Whether a token with this role may do what needs the role `needed`.
    ///
    /// A role for one task includes no other, and an operator has all such roles.
    pub fn includes(self, needed: Self) -> bool {
        match self {
            Self::Admin => true,
            Self::Operator => needed != Self::Admin,
            Self::Viewer | Self::Events | Self::Heartbeat => needed == self,
        }
    }

    /// The word used in JSON.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Viewer => "viewer",
            Self::Operator => "operator",
            Self::Admin => "admin",
            Self::Events => "events",
            Self::Heartbeat => "heartbeat",
        }
    }
}

/// All that is known of a token, which is not enough to use it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Token {
    /// Names it in lists, and for revoking.
    pub name: String,
    /// What it may do.
    pub role: Role,
    /// The only job that a heartbeat token is good for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job: Option<JobName>,
    /// When it was made.
    pub created_at: Timestamp,
}

fn token(row: Row<'_>) -> Result<Token> {
    let word = row.text(1)?;
    let role = Role::ALL.iter().find(|role| role.as_str() == word);
    Ok(Token {
        name: row.text(0)?.to_owned(),
        role: *role.ok_or_else(|| Error::Unreadable(format!("unknown role `{word}`")))?,
        created_at: row.time(2)?,
        job: row.optional(3, Row::parse)?,
    })
}

impl Reader<'_> {
    /// The token with this hash.
    pub fn token(&mut self, hash: &str) -> Result<Option<Token>> {
        let sql = "SELECT name, role, created_at, job FROM tokens WHERE hash = ?1";
        self.first(sql, params![hash], token)
    }

    /// Up to `limit` tokens whose names sort after `after`.
    pub fn tokens(&mut self, after: &str, limit: usize) -> Result<Vec<Token>> {
        let sql =
            "SELECT name, role, created_at, job FROM tokens WHERE name > ?1 ORDER BY name LIMIT ?2";
        self.all(sql, params![after, limit], token)
    }
}

impl Writer<'_> {
    /// Stores a token. Returns false, and changes nothing, if its name is taken.
    pub fn add_token(&mut self, token: &Token, hash: &str) -> Result<bool> {
        let added = self.execute(
            "INSERT INTO tokens (name, hash, role, created_at, job) VALUES (?1, ?2, ?3, ?4, ?5) ON CONFLICT (name) DO NOTHING",
            params![token.name.as_str(), hash, token.role.as_str(), token.created_at, token.job.as_ref()],
        )?;
        Ok(added == 1)
    }

    /// Deletes a token. Returns whether there was one.
    pub fn revoke_token(&mut self, name: &str) -> Result<bool> {
        Ok(self.execute("DELETE FROM tokens WHERE name = ?1", params![name])? == 1)
    }
}
