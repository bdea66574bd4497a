//! Making, checking and revoking tokens.

use axum::http::StatusCode;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tocsin_engine::JobName;
use tocsin_store::{Role, Token};

use super::page::Page;
use crate::problem::{Problem, Result};
use crate::service::Service;

/// A fresh token of 256 random bits.
///
/// # Panics
/// If the operating system gives no random numbers.
pub fn new_secret() -> String {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).expect("the operating system gives random numbers");
    format!("tocsin_{}", hex::encode(bytes))
}

/// Stands for a token. Stored tokens are random, so a quick hash is enough, and comparing hashes
/// shows nothing of the token in the time that it takes.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct TokenHash(pub(super) String);

impl TokenHash {
    pub(crate) fn of(secret: &str) -> Self {
        Self(hex::encode(Sha256::digest(secret.trim())))
    }
}

/// A token to make.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct NewToken {
    /// Names it in lists, and for revoking.
    name: String,
    /// What it may do.
    #[schemars(with = "String", extend("enum" = Role::ALL))]
    role: Role,
    /// The only job that a `heartbeat` token is good for. By default any.
    #[schemars(with = "Option<String>")]
    job: Option<JobName>,
}

/// A new token, in the only answer that shows it.
#[derive(Serialize)]
pub(crate) struct Issued {
    #[serde(flatten)]
    record: Token,
    token: String,
}

/// What a token may do. Nothing is cached, so revoking works at once.
pub(crate) async fn role(service: &Service, hash: &TokenHash) -> Result<Role> {
    if service.admin_token.as_ref() == Some(hash) {
        return Ok(Role::Admin);
    }
    Ok(stored(service, hash.clone()).await?.role)
}

async fn stored(service: &Service, hash: TokenHash) -> Result<Token> {
    let token = service.read(move |db| Ok(db.token(&hash.0)?)).await?;
    token.ok_or_else(|| {
        Problem::new(
            StatusCode::UNAUTHORIZED,
            "the token is unknown, or has been revoked",
        )
    })
}

/// What records call a token's holder. The server's own token gets a name that no other can have.
pub(crate) async fn name(service: &Service, hash: TokenHash) -> Result<String> {
    if service.admin_token.as_ref() == Some(&hash) {
        return Ok("the administrator".into());
    }
    Ok(stored(service, hash).await?.name)
}

/// Turns down a token that is good only for some other job.
pub(crate) async fn check_job(service: &Service, hash: TokenHash, name: &JobName) -> Result<()> {
    let token = service.read(move |db| Ok(db.token(&hash.0)?)).await?;
    match token.and_then(|token| token.job) {
        Some(job) if job != *name => {
            let detail = format!("the token is good only for job {job}");
            Err(Problem::new(StatusCode::FORBIDDEN, detail))
        }
        _ => Ok(()),
    }
}

pub(crate) async fn list(service: &Service, after: String, limit: usize) -> Result<Page<Token>> {
    let tokens = service
        .read(move |db| Ok(db.tokens(&after, limit + 1)?))
        .await?;
    Ok(Page::cut(tokens, limit, |token| token.name.clone()))
}

pub(crate) async fn create(
    service: &Service,
    NewToken { name, role, job }: NewToken,
) -> Result<Issued> {
    if let Err(rule) = name.parse::<JobName>() {
        return Err(Problem::invalid(
            "/name",
            format!("a token is named like a job, and {rule}"),
        ));
    }
    if job.is_some() && role != Role::Heartbeat {
        let found = role.as_str();
        let message = format!("expected the role heartbeat in a token for one job, found {found}");
        return Err(Problem::invalid("/job", message));
    }
    let token = new_secret();
    service
        .change(move |pass| {
            if let Some(job) = &job
                && pass.revision(job)?.is_none()
            {
                return Err(Problem::invalid("/job", format!("there is no job {job}")));
            }
            let record = Token {
                job,
                name,
                role,
                created_at: pass.now(),
            };
            if !pass.db().add_token(&record, &TokenHash::of(&token).0)? {
                return Err(Problem::conflict(format!(
                    "there is already a token {}; revoke it, or choose another name",
                    record.name
                )));
            }
            Ok(Issued { record, token })
        })
        .await
}

pub(crate) async fn revoke(service: &Service, name: String) -> Result<()> {
    service
        .change(move |pass| {
            let found = pass.db().revoke_token(&name)?;
            found
                .then_some(())
                .ok_or_else(|| Problem::not_found(format!("there is no token {name}")))
        })
        .await
}
