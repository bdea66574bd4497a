//! How long 200 commands that are due together take to start, against a bare loop of spawns.

use std::error::Error;
use std::os::unix::process::CommandExt;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use tocsin_actions::{Executor, Output, Watchdog};
use tocsin_engine::{Action, Command, Job, JobName, Notice, Program};
use tocsin_runtime::{Clock, Report, Runtime, Scheduler, Settings, SystemClock};
use tocsin_store::{Definition, Origin, Store};

const COMMANDS: usize = 200;
const ROUNDS: usize = 15;
const PROGRAM: &str = "/bin/true";

type Measured = Result<Duration, Box<dyn Error>>;

fn main() -> Result<(), Box<dyn Error>> {
    if std::env::args().nth(1).as_deref() == Some(Watchdog::SUBCOMMAND) {
        return Ok(Watchdog::main()?);
    }
    let tokio = tokio::runtime::Runtime::new()?;
    let _context = tokio.enter();
    tocsin_actions::adopt_orphans()?;
    let (mut bare, mut ours) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        bare.push(bare_loop()?);
        ours.push(runtime()?);
    }
    let [bare, ours] = [bare, ours].map(|mut times| {
        times.sort();
        times[ROUNDS / 2]
    });
    let ratio = ours.div_duration_f64(bare);
    println!("bare loop {bare:.1?}, Tocsin {ours:.1?}: {ratio:.2} times");
    Ok(())
}

/// The children are collected by `adopt_orphans`.
fn bare_loop() -> Measured {
    let began = Instant::now();
    for _ in 0..COMMANDS {
        std::process::Command::new(PROGRAM)
            .process_group(0)
            .spawn()?;
    }
    Ok(began.elapsed())
}

/// From the commit that starts the attempts to the start of the last one.
fn runtime() -> Measured {
    let program = Program {
        name: PROGRAM.into(),
        args: Vec::new(),
    };
    let definition = Definition {
        origin: Origin::Api,
        spec: "{}".into(),
        inherited: String::new(),
        job: Arc::new(Job::new(Action::Command(Command::new(program)))),
    };
    let now = SystemClock.now();
    let mut scheduler = Scheduler::join(Store::in_memory()?, &Settings::new("bench", 0), now)?;
    let ((), first) = scheduler.pass(now, |pass| {
        for number in 0..COMMANDS {
            let name = JobName::from_lossy(&format!("job{number}"));
            pass.define(&name, &definition)?;
            pass.job(&name)?.trigger(None, None);
        }
        Ok::<_, tocsin_runtime::Error>(())
    })?;
    let (sender, starts) = mpsc::channel();
    let observe = move |report: Report| {
        for notice in report.notices {
            if let Notice::AttemptEnded { attempt, .. } = notice {
                let _ = sender.send(attempt.started_at);
            }
        }
    };
    let executor = Executor::new(Output::Stored, Watchdog::start()?);
    let began = SystemClock.now();
    let handle = Runtime::start(scheduler, first, executor, Arc::new(SystemClock), observe)?;
    let last = starts
        .iter()
        .take(COMMANDS)
        .max()
        .ok_or("no attempt ended")?;
    handle.drain();
    Ok(last.duration_since(began).try_into()?)
}
