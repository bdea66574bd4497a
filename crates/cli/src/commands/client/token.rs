//! `tocsin token`.

use clap::{Args, Subcommand, ValueEnum};
use reqwest::Method;
use serde::Serialize;
use serde_json::json;
use tocsin_api::Issued;

use super::session::Session;
use crate::client::{Answer, MAX_PAGE};
use crate::failure::Failure;
use crate::output;

#[derive(Args)]
pub(crate) struct Token {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Make a token and print it. The server keeps only its hash
    Create {
        /// What it is listed and revoked as
        name: String,

        /// What it may do
        #[arg(long)]
        role: Role,

        /// The only job that a heartbeat token is good for
        #[arg(long)]
        job: Option<String>,

        /// A label of a worker token's workers. They take the jobs whose `nodes` they all have
        #[arg(long = "label", value_name = "LABEL")]
        labels: Vec<String>,

        /// Let a worker token also take the jobs that name no label
        #[arg(long)]
        default: bool,

        /// Handlers that a worker token may register, such as 'billing-*'
        #[arg(long = "handler", value_name = "GLOB")]
        handlers: Vec<String>,
    },
    /// List the tokens, without their secrets
    List,
    /// End a token at once
    Revoke {
        /// The token's name
        name: String,
    },
}

#[derive(Clone, Copy, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
enum Role {
    /// Read jobs, runs and logs
    Viewer,
    /// Also trigger, pause, cancel, retry, backfill and send events
    Operator,
    /// Also define jobs and manage tokens
    Admin,
    /// Only send events
    Events,
    /// Only send heartbeats
    Heartbeat,
    /// Only take attempts and report on them
    Worker,
}

/// A token's role, and what narrows it.
fn describe(token: &tocsin_api::Token) -> String {
    let grant = &token.grant;
    let scope = (token.job.iter().map(ToString::to_string))
        .chain(grant.labels.iter().map(|it| format!("label {it}")))
        .chain(grant.default.then(|| "jobs without labels".into()))
        .chain(grant.handlers.iter().map(|it| format!("handler {it}")));
    match Vec::from_iter(scope).join(", ").as_str() {
        "" => token.role.to_string(),
        scope => format!("{} for {scope}", token.role),
    }
}

impl Token {
    pub(super) fn run(self, session: &Session) -> Result<(), Failure> {
        let client = &session.client;
        match self.action {
            Action::Create {
                name,
                role,
                job,
                labels,
                default,
                handlers,
            } => {
                let mut body = json!({ "name": name, "role": role, "job": job });
                // An older server refuses keys that it does not know.
                if default || !labels.is_empty() || !handlers.is_empty() {
                    body["labels"] = labels.into();
                    body["default"] = default.into();
                    body["handlers"] = handlers.into();
                }
                let made: Answer<Issued> = client.post(&["tokens"], &body)?;
                session.say(&made, &made.token)?;
                output::message("keep this token: it cannot be shown again");
                Ok(())
            }
            Action::List => {
                let tokens = client.list("tokens", Vec::new(), MAX_PAGE);
                let tokens: Vec<Answer<tocsin_api::Token>> = tokens.collect::<Result<_, _>>()?;
                session.list("tokens", &tokens, ["TOKEN", "ROLE", "CREATED"], |token| {
                    [
                        token.name.clone(),
                        describe(token),
                        session.time(token.created_at),
                    ]
                })
            }
            Action::Revoke { name } => {
                client.send(client.request(Method::DELETE, &["tokens", &name]))?;
                session.say(
                    &json!({ "name": name, "revoked": true }),
                    &format!("{name} is revoked"),
                )
            }
        }
    }
}
