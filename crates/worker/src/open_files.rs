//! The limit on open files: high for this process, and as it was for its commands.

use std::sync::OnceLock;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Linux's usual ceiling, and then that of macOS, which refuses more whatever the hard limit is.
const WANTED: [u64; 2] = [1 << 20, 10_240];

/// Two for each of a thousand commands.
const EXPECTED: i32 = 2047;

static ORIGINAL: OnceLock<Option<Rlimit>> = OnceLock::new();

/// Raises the soft limit as far as the hard one allows.
pub(crate) fn raise_limit() {
    ORIGINAL.get_or_init(|| {
        let original = getrlimit(Resource::Nofile);
        let raise = |wanted: u64| {
            let current = Some(wanted.min(original.maximum.unwrap_or(u64::MAX)));
            original.current.is_some_and(|it| Some(it) < current)
                && setrlimit(
                    Resource::Nofile,
                    Rlimit {
                        current,
                        ..original
                    },
                )
                .is_ok()
        };
        // If this is refused, the attempt that runs out of files says what to do.
        let is_raised = WANTED.into_iter().any(raise);
        // Linux stops all who open a file for milliseconds whenever the table grows, so it grows now.
        let _ = rustix::io::fcntl_dupfd_cloexec(std::io::stderr(), EXPECTED);
        is_raised.then_some(original)
    });
}

/// The limit to give a command, unless that is ours. Programs that use `select` fail under a high one.
pub(crate) fn original_limit() -> Option<Rlimit> {
    let original = (*ORIGINAL.get()?)?;
    // The hard limit may have been changed since.
    let maximum = getrlimit(Resource::Nofile).maximum;
    let current = (original.current).map(|it| it.min(maximum.unwrap_or(u64::MAX)));
    Some(Rlimit { current, maximum })
}
