//! What a child sets for itself before it becomes a command's program.

use std::io;

use rustix::fs::Mode;
use rustix::io::Errno;
use rustix::process::{Resource, Rlimit, getrlimit, setpriority_process, setrlimit, umask};
use tocsin_engine::Command;

/// A process that is past its attempt's CPU time gets this many seconds more before the system ends it.
const CPU_GRACE: u64 = 10;

/// The settings that the system keeps for each process, and passes on to its children.
#[derive(Clone, Debug, Default)]
pub(crate) struct Restrictions {
    open_files: Option<u32>,
    /// It catches the processes that nobody watches, such as those that leave the session.
    cpu_seconds: Option<Rlimit>,
    /// Also as text, since the child cannot allocate.
    nice: Option<(i8, String)>,
    umask: Option<Mode>,
}

/// A setting that the system can refuse.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Setting {
    OpenFiles = 1,
    CpuTime,
    Nice,
}

impl Restrictions {
    /// `None` if the command has none.
    pub(crate) fn of(action: &Command) -> Option<Self> {
        if action.limits.is_none() && action.nice.is_none() && action.umask.is_none() {
            return None;
        }
        let limits = action.limits.as_deref().copied().unwrap_or_default();
        let cpu_seconds = limits.cpu_time.map(|limit| {
            // Some systems hold it in nanoseconds.
            let soft = limit.as_secs().min(u32::MAX.into()) + 2;
            let ceiling = getrlimit(Resource::Cpu).maximum.unwrap_or(u64::MAX);
            Rlimit {
                current: Some(ceiling.min(soft)),
                maximum: Some(ceiling.min(soft + CPU_GRACE)),
            }
        });
        Some(Self {
            open_files: limits.open_files,
            cpu_seconds,
            nice: action.nice.map(|it| (it, it.to_string())),
            umask: action.umask.map(|it| Mode::from_bits_truncate(it.into())),
        })
    }

    pub(crate) fn limits_open_files(&self) -> bool {
        self.open_files.is_some()
    }

    /// Call it in the child, before it changes user: only root may raise a limit or a priority.
    ///
    /// It neither allocates nor locks.
    pub(crate) fn apply(&self) -> Result<(), (Setting, Errno)> {
        if let Some(mask) = self.umask {
            umask(mask);
        }
        if let Some(limit) = self.cpu_seconds {
            setrlimit(Resource::Cpu, limit).map_err(|it| (Setting::CpuTime, it))?;
        }
        if let Some((level, text)) = &self.nice {
            setpriority_process(None, (*level).into()).map_err(|it| (Setting::Nice, it))?;
            crate::platform::set_session_nice(text);
        }
        if let Some(count) = self.open_files.map(u64::from) {
            let (current, maximum) = (Some(count), Some(count));
            setrlimit(Resource::Nofile, Rlimit { current, maximum })
                .map_err(|it| (Setting::OpenFiles, it))?;
        }
        Ok(())
    }
}

impl Setting {
    pub(crate) const ALL: [Self; 3] = [Self::OpenFiles, Self::CpuTime, Self::Nice];

    /// Why the command did not start.
    pub(crate) fn refusal(self, error: &io::Error) -> String {
        match self {
            Self::OpenFiles => {
                let own = getrlimit(Resource::Nofile).maximum;
                let own = own.map(|it| format!("; the hard limit of its server or worker is {it}"));
                let own = own.unwrap_or_default();
                format!("cannot set `limits.open_files`: {error}{own}")
            }
            Self::CpuTime => format!("cannot set `limits.cpu_time`: {error}"),
            Self::Nice => format!(
                "cannot set `nice`: {error}; a value below that of its server or worker takes root, or a higher `ulimit -e`"
            ),
        }
    }
}
