//! A million jobs added through the API, beside a tenth of that.

use std::time::{Duration, Instant};

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::task::JoinSet;

use crate::floor::Database;
use crate::process::cpu_a_minute;
use crate::server::{Server, TOKEN, database_size, folder};
use crate::table::{Row, Target, grouped};
use crate::turns::Load;
use crate::{Result, lateness, scaled};

const CLIENTS: usize = 64;

const ZONES: [&str; 7] = [
    "UTC",
    "America/New_York",
    "America/Sao_Paulo",
    "Europe/Berlin",
    "Asia/Kolkata",
    "Asia/Tokyo",
    "Australia/Sydney",
];

/// A server that was given its jobs, killed and started again.
struct Filled {
    server: Server,
    _folder: TempDir,
    adding: f64,
    peak_while_adding: f64,
    file: f64,
    restart: f64,
}

pub(crate) fn run() -> Result<()> {
    let few = scaled(100_000);
    let many = 10 * few;
    let (mut small, mut large) = (Filled::with(few)?, Filled::with(many)?);
    let processes = [&small.server.process, &large.server.process];
    let [small_cpu, large_cpu] = cpu_a_minute(processes, scaled(30))?;

    let (work, beside) = (grouped(many) + " jobs", grouped(few) + " jobs");
    let row = |what, unit, large, small| {
        Row::new(format!("{work}, {what}"), large, unit).beside(&beside, small)
    };
    let linear = Target::RatioAtMost(10.0);
    row("time to add", "s", large.adding, small.adding)
        .target(Target::RatioAtMost(12.0))
        .print();
    row("file", "MiB", large.file, small.file)
        .target(linear)
        .print();
    row("peak memory", "MiB", large.peak()?, small.peak()?)
        .target(Target::AtMost(1024.0))
        .print();
    row("restart", "s", large.restart, small.restart)
        .target(Target::AtMost(10.0))
        .print();
    let resident = [processes[0].resident()?, processes[1].resident()?];
    row("resident after it", "MiB", resident[1], resident[0])
        .target(linear)
        .print();
    row("idle CPU a minute", "ms", large_cpu, small_cpu)
        .target(linear)
        .print();

    let folder = folder()?;
    let mut alone = Server::start(&folder, "")?;
    let servers = [&mut alone, &mut small.server, &mut large.server];
    let turns = Load::ONE.turns::<3>(|turns| {
        (turns.iter().zip(&servers)).try_for_each(|(turns, server)| turns.enter(server))
    })?;
    turns[0].sit_out();
    let mut judge = |n: usize, name| turns[n].judge(name, turns[n].starts_of(servers[n])?);
    let floor = judge(0, "1 job")?;
    for (n, name) in [(1, &beside), (2, &work)] {
        let among = format!("1 command among {name}");
        lateness::print(
            &among,
            judge(n, name)?,
            "1 job",
            floor,
            Some(Target::Within(2.0)),
        );
    }
    Ok(())
}

impl Filled {
    fn with(count: usize) -> Result<Self> {
        let folder = folder()?;
        let serve = || Server::with(&folder, "only", &["--db", "tocsin.db"]);
        let server = serve()?;
        let began = Instant::now();
        add(&server, count)?;
        let adding = began.elapsed().as_secs_f64();
        let (peak_while_adding, file) = (server.process.peak()?, database_size(&folder)?);
        drop(server);

        let began = Instant::now();
        let mut server = serve()?;
        server.wait_until(Duration::from_millis(5), |it| {
            Ok(it.text("/healthz").is_ok())
        })?;
        let restart = began.elapsed().as_secs_f64();

        let database = Database::sqlite(&folder.path().join("tocsin.db"))?;
        let waiting: i64 =
            database.value("SELECT count(*) FROM job_states WHERE next_run IS NOT NULL")?;
        assert_eq!(waiting, i64::try_from(count)?, "every job has a next run");
        assert!(server.items("/runs")?.is_empty(), "no job was due");
        Ok(Self {
            server,
            _folder: folder,
            adding,
            peak_while_adding,
            file,
            restart,
        })
    }

    fn peak(&self) -> Result<f64> {
        Ok(self.peak_while_adding.max(self.server.process.peak()?))
    }
}

/// The clients share one thread, which leaves the server as much of the machine as can be.
fn add(server: &Server, count: usize) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let http = reqwest::Client::builder()
        .no_proxy()
        .timeout(Duration::from_mins(1))
        .build()?;
    let far_off = Timestamp::now() + SignedDuration::from_hours(180 * 24);
    let month = TimeZone::UTC.to_datetime(far_off).month();
    let mut clients = JoinSet::<Result<()>>::new();
    for client in 0..CLIENTS {
        let (http, url) = (http.clone(), format!("{}/api/v1/jobs", server.url));
        let requests = async move {
            for n in (client..count).step_by(CLIENTS) {
                let request = http.post(&url).bearer_auth(TOKEN).json(&job(n, month));
                let answer = request.send().await?;
                let (status, body) = (answer.status(), answer.text().await?);
                if !status.is_success() {
                    return Err(body.into());
                }
                if (n + 1) % 100_000 == 0 {
                    eprintln!("added {} of {} jobs", grouped(n + 1), grouped(count));
                }
            }
            Ok(())
        };
        clients.spawn_on(requests, runtime.handle());
    }
    runtime.block_on(clients.join_all()).into_iter().collect()
}

/// A job that is first due in `month`, or in a month at the soonest.
fn job(n: usize, month: i8) -> Value {
    let (minute, hour, day) = (n / 5 % 60, n / 300 % 24, 1 + n / 7200 % 28);
    let schedule = match n % 5 {
        0 => format!("{minute} {hour} {day} {month} *"),
        1 => format!("{minute} {hour} * {month} MON-FRI"),
        2 => format!("{minute} */6 L {month} *"),
        3 => format!("*-{month:02}-{day:02} {hour:02}:{minute:02}:00"),
        _ => format!("every {}m", 50_000 + n),
    };
    json!({
        // Names arrive in no order, as users' do.
        "name": format!("customer-{:08x}", (n as u32).wrapping_mul(0x9e37_79b1)),
        "schedule": schedule,
        "timezone": ZONES[n % ZONES.len()],
        "command": ["./report.sh", "--number", n.to_string()],
    })
}
