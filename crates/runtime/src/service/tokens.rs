//! Making, checking and revoking tokens.

mod grant;

use sha2::{Digest, Sha256};
use tocsin_api::{Issued, NewToken, Page};
use tocsin_engine::JobName;
use tocsin_store::{Role, Token};

use crate::service::{AdminView, ErrorKind, Result, Service, ServiceError};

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

impl AdminView {
    /// Tokens, by name.
    pub async fn tokens(&self, after: String, limit: usize) -> Result<Page<Token>> {
        let tokens = self
            .service
            .read(move |db| Ok(db.tokens(&after, limit + 1)?))
            .await?;
        Ok(Page::cut(tokens, limit, |token| token.name.clone()))
    }
}

pub(crate) async fn create(service: &Service, request: NewToken) -> Result<Issued> {
    let grant = grant::of(&request)?;
    let NewToken {
        name, role, job, ..
    } = request;
    if let Err(rule) = name.parse::<JobName>() {
        return Err(ServiceError::invalid(
            "/name",
            format!("a token is named like a job, and {rule}"),
        ));
    }
    if job.is_some() && role != Role::Heartbeat {
        let found = role.as_str();
        let message = format!("expected the role heartbeat in a token for one job, found {found}");
        return Err(ServiceError::invalid("/job", message));
    }
    let token = new_secret();
    let issued = service
        .change(move |pass| {
            if let Some(job) = &job
                && pass.revision(job)?.is_none()
            {
                return Err(ServiceError::invalid(
                    "/job",
                    format!("there is no job {job}"),
                ));
            }
            let record = Token {
                job,
                grant,
                name,
                role,
                created_at: pass.now(),
            };
            if !pass.db().add_token(&record, &TokenHash::of(&token).0)? {
                return Err(ErrorKind::Conflict.because(format!(
                    "there is already a token {}; revoke it, or choose another name",
                    record.name
                )));
            }
            Ok(Issued { record, token })
        })
        .await?;
    if role == Role::Worker {
        // From now on jobs can become stranded, or stop being so, without an edit.
        service.handle.edit_bell.notify_one();
    }
    Ok(issued)
}

pub(crate) async fn revoke(service: &Service, name: String) -> Result<()> {
    service
        .change(move |pass| {
            let found = pass.db().revoke_token(&name)?;
            found
                .then_some(())
                .ok_or_else(|| ErrorKind::NotFound.because(format!("there is no token {name}")))
        })
        .await
}
