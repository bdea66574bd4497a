//! `tocsin why`.

use clap::Args;
use jiff::fmt::temporal::Pieces;
use reqwest::Method;
use tocsin_engine::JobName;

use super::session::Session;
use crate::client::Answer;
use crate::failure::Failure;

#[derive(Args)]
pub(crate) struct Why {
    /// The job's name
    job: JobName,

    /// The occurrence's instant, date or wall time [default: the latest occurrence]
    #[arg(long, value_name = "T")]
    at: Option<String>,
}

impl Why {
    pub(super) fn run(self, session: &Session) -> Result<(), Failure> {
        let pieces = self.at.as_ref().and_then(|text| Pieces::parse(text).ok());
        let day = (pieces.filter(|it| it.time().is_none())).map(|it| it.date());
        let at = self
            .at
            .map(|text| session.instant("--at", &text))
            .transpose()?;
        let name = self.job.as_str();
        let request = session
            .client
            .request(Method::GET, &["jobs", name, "why"])
            .query(&[("at", at)])
            .query(&[("day", day)]);
        let why: Answer<tocsin_api::Why> = session
            .client
            .fetch(request)
            .map_err(|error| session.suggest_job(name, error))?;
        session.say(&why, &why.sentence)
    }
}
