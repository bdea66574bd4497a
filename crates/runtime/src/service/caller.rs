//! Who is asking, and what they may do.

use tocsin_engine::JobName;
use tocsin_store::{Grant, Role, Token};

use super::jobs::Secrets;
use super::tokens::TokenHash;
use super::{ErrorKind, Result, Service};

/// A change or a view, which only some callers may have.
pub trait Restricted {
    /// The least role that may.
    const ROLE: Role;
}

/// Whoever a request comes from: the holder of a token or a session, or the program itself.
#[derive(Clone)]
pub struct Caller {
    name: String,
    role: Role,
    /// The only job that its token is good for.
    job: Option<JobName>,
    grant: Grant,
    /// Unset for the program.
    pub(super) token: Option<TokenHash>,
}

impl Caller {
    /// The program that the scheduler runs in, which may do what an administrator may.
    pub fn program() -> Self {
        // A token's name has no space, so none can pass for this one or the administrator's.
        Self {
            name: "the program".into(),
            role: Role::Admin,
            job: None,
            grant: Grant::default(),
            token: None,
        }
    }

    pub(super) fn administrator(token: TokenHash) -> Self {
        Self {
            name: "the administrator".into(),
            token: Some(token),
            ..Self::program()
        }
    }

    pub(super) fn holding(token: TokenHash, record: Token) -> Self {
        Self {
            name: record.name,
            role: record.role,
            job: record.job,
            grant: record.grant,
            token: Some(token),
        }
    }

    /// What records call them.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What they may do.
    pub fn role(&self) -> Role {
        self.role
    }

    /// Which jobs their workers may take. It is empty unless the role is a worker's.
    pub fn grant(&self) -> &Grant {
        &self.grant
    }

    /// Turns down a caller whose role does not include `needed`.
    pub fn require(&self, needed: Role) -> Result<()> {
        if self.role.includes(needed) {
            return Ok(());
        }
        Err(ErrorKind::Forbidden.because(format!(
            "this needs the role {}, and the token has the role {}",
            needed.as_str(),
            self.role.as_str()
        )))
    }

    /// Turns down a token that is good only for some other job.
    pub(super) fn require_job(&self, name: &JobName) -> Result<()> {
        match &self.job {
            Some(job) if job != name => {
                Err(ErrorKind::Forbidden.because(format!("the token is good only for job {job}")))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn secrets(&self) -> Secrets {
        if self.role.includes(Role::Admin) {
            Secrets::Shown
        } else {
            Secrets::Hidden
        }
    }
}

impl Service {
    /// Who holds a token. Nothing is cached, so revoking works at once.
    pub async fn caller_of_token(&self, secret: &str) -> Result<Caller> {
        self.caller_of(TokenHash::of(secret)).await
    }

    /// The holder of a token that is no longer valid, if workers have registered with it.
    ///
    /// It is only for letting those leave.
    pub async fn caller_that_leaves(&self, secret: &str) -> Result<Option<Caller>> {
        let hash = TokenHash::of(secret);
        self.read(move |db| {
            Ok(db.has_workers_of(&hash.0)?.then(|| Caller {
                name: "a revoked token".into(),
                role: Role::Worker,
                token: Some(hash),
                ..Caller::program()
            }))
        })
        .await
    }

    pub(super) async fn caller_of(&self, hash: TokenHash) -> Result<Caller> {
        if self.admin_token.as_ref() == Some(&hash) {
            return Ok(Caller::administrator(hash));
        }
        let caller =
            self.read(move |db| Ok(db.token(&hash.0)?.map(|it| Caller::holding(hash, it))));
        caller.await?.ok_or_else(|| {
            ErrorKind::Unauthenticated.because("the token is unknown, or has been revoked")
        })
    }
}
