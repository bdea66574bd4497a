//! How fast pages answer with 10,000 jobs and a million runs, beside `/healthz`.

use std::time::Instant;

use crate::Result;
use crate::lateness::fill_history;
use crate::server::{Server, folder};

const JOBS: usize = 10_000;
const REQUESTS: usize = 100;

const PATHS: &[&str] = &[
    "/healthz",
    "/",
    "/?q=report+77&tag=team-7",
    "/?page=200",
    "/jobs/job-7777",
];

pub(crate) fn run() -> Result<()> {
    let folder = folder()?;
    fill_history(&folder, JOBS, 100)?;
    let job = |n: usize| {
        let (minute, hour, team) = (n % 60, n / 60 % 24, n % 10);
        format!(
            "[jobs.job-{n}]\nschedule = '{minute} {hour} * * *'\nnoop = true\n\
             description = 'Sends report {n} to its readers'\ntags = ['team-{team}']\n"
        )
    };
    let server = Server::start(&folder, &(0..JOBS).map(job).collect::<String>())?;
    let cookie = server.sign_in()?;
    for path in PATHS {
        let mut times = Vec::new();
        for _ in 0..REQUESTS {
            let start = Instant::now();
            server.visit(&cookie, path)?;
            times.push(start.elapsed());
        }
        times.sort();
        println!(
            "{path}: {:.1?} median, {:.1?} at worst",
            times[REQUESTS / 2],
            times[REQUESTS - 1]
        );
    }
    Ok(())
}
