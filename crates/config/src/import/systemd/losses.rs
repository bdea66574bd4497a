//! What it means to lose each setting that has no counterpart in a job.

use super::unit::Setting;

/// How the names of the settings that confine a service begin.
const SANDBOX: &str = "AppArmor Bind Capability Device DynamicUser ExecPaths IPAddress Inaccessible \
    KeyringMode LockPersonality MemoryDeny Mount NetworkNamespace NoExecPaths NoNewPrivileges \
    Private ProcSubset Protect ReadOnly ReadWrite RemoveIPC Restrict Root SELinux SecureBits Smack \
    SocketBind SystemCall TemporaryFileSystem";

/// How the names begin, the consequence, and what to do about it.
const OTHERS: [(&str, &str, &str); 9] = [
    (
        "Condition Assert",
        "runs whether or not this holds",
        "test for it at the start of the command",
    ),
    (
        "After Before Wants Requi BindsTo PartOf Conflicts Upholds",
        "neither starts nor waits for other units",
        "put it in the unit that runs `tocsin serve`",
    ),
    (
        "Nice CPU IO Memory Limit Tasks OOM Slice",
        "has the server's priority and limits",
        "start the command with `nice`, `ionice` or `prlimit`",
    ),
    (
        "Group SupplementaryGroups",
        "has the groups of its user",
        "add the user to the group",
    ),
    (
        "Restart",
        "is not retried",
        "add `retry = { attempts = 3, backoff = \"15s\" }`",
    ),
    (
        "OnFailure OnSuccess",
        "starts no unit when it ends",
        "send alerts with `notify`",
    ),
    (
        "SuccessExitStatus",
        "fails on any status but 0",
        "turn the status into 0 in the command",
    ),
    (
        "Standard Syslog",
        "has empty input, and its output goes to the run's log",
        "redirect them in the command",
    ),
    (
        "FixedRandomDelay",
        "gets a new delay for each run",
        "for a fixed delay, move the schedule and remove `jitter`",
    ),
];

/// What to say of the setting and what to advise, unless losing it changes nothing.
pub(super) fn explain(setting: &Setting, job: &str) -> Option<(String, &'static str)> {
    let Setting { section, key, .. } = setting;
    if section == "Install"
        || section.starts_with("X-")
        || key.starts_with("X-")
        || ["Documentation", "AccuracySec", "DefaultDependencies"].contains(&key.as_str())
    {
        return None;
    }
    let is_among = |starts: &str| starts.split(' ').any(|start| key.starts_with(start));
    if is_among(SANDBOX) {
        return Some((
            format!("is not carried over: `{job}` runs without this sandbox setting"),
            "keep the timer, or confine the command with `systemd-run --wait --pipe -p …`",
        ));
    }
    Some(match OTHERS.iter().find(|(starts, ..)| is_among(starts)) {
        Some((_, effect, help)) => (format!("is not carried over: `{job}` {effect}"), help),
        None => (
            format!("in `[{section}]` is not carried over"),
            "check its spelling and its section, and whether the job needs it",
        ),
    })
}
