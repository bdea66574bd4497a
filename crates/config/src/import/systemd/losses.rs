//! What it means to lose each setting that has no counterpart in a job.

use super::unit::Setting;
use super::values::boolean;

/// Settings, or with a `*` how their names begin, that mean nothing to a timer's runs.
const HARMLESS: &str = "X-* Documentation AccuracySec DefaultDependencies RemainAfterElapse \
    AllowIsolate CollectMode ExecReload GuessMainPID IgnoreOnIsolate RefuseManual* Reload* \
    PropagatesReloadTo SourcePath SurviveFinalKillSignal NotifyAccess TimeoutCleanSec RestartMode \
    OnFailureJobMode OnSuccessJobMode OnFailureIsolate PropagateReload* RebootArgument \
    JobTimeoutRebootArgument NonBlocking FileDescriptorStore* SetLoginEnvironment";

const SANDBOX: &str = "AppArmorProfile BPF* CapabilityBoundingSet Device* ExecPaths IPAddress* \
    IPEgressFilterPath IPIngressFilterPath Inaccessible* KeyringMode LockPersonality \
    MemoryDenyWriteExecute MountAPIVFS MountFlags NoExecPaths NoNewPrivileges Private* ProcSubset \
    Protect* ReadOnly* ReadWrite* RemoveIPC Restrict* SELinuxContext SecureBits SmackProcessLabel \
    SocketBind* SystemCall* TemporaryFileSystem";

/// Settings without which the same commands run: the names, the consequence, and what to do.
const MINOR: [(&str, &str, &str); 5] = [
    (
        "After Before PartOf PropagatesStopTo StopPropagatedFrom StopWhenUnneeded",
        "is not ordered or stopped with other units",
        "put it in the unit that runs `tocsin serve`",
    ),
    (
        "CPU* Allowed* Startup* IO* BlockIO* IPAccounting Memory* Limit* Tasks* OOM* ManagedOOM* \
         DefaultMemory* DefaultStartupMemoryLow NUMA* Slice Delegate* DisableControllers TimerSlackNSec Coredump*",
        "runs without this priority or limit",
        "set `limits` or `nice`, or start the command with `ionice` or `prlimit`",
    ),
    (
        "Syslog* LogExtraFields LogFilterPatterns LogLevelMax LogNamespace LogRateLimit* Utmp*",
        "writes to the run's log",
        "read it with `tocsin logs`",
    ),
    (
        "TimeoutSec TimeoutStart* TimeoutStop* TimeoutAbortSec JobTimeoutSec JobRunningTimeoutSec RuntimeMaxSec \
         RuntimeRandomizedExtraSec Watchdog* KillSignal RestartKillSignal \
         FinalKillSignal SendSIG* IgnoreSIGPIPE PIDFile",
        "is stopped only by its `timeout`, with TERM and then KILL",
        "set `timeout` to the longest that a run may take",
    ),
    (
        "FixedRandomDelay",
        "gets a new delay for each run",
        "for a fixed delay, move the schedule and remove `jitter`",
    ),
];

/// Settings without which the job would do something else, in the same form.
const MAJOR: [(&str, &str, &str); 9] = [
    (
        "Condition* Assert*",
        "would run whether or not this holds",
        "test for it at the start of the command",
    ),
    (
        DEPENDENCIES,
        "would not start, stop or wait for what it names",
        "put it in the unit that runs `tocsin serve`, and enable the job",
    ),
    (
        "OnFailure OnSuccess FailureAction* SuccessAction* StartLimitAction JobTimeoutAction",
        "would start nothing when it ends",
        "send alerts with `notify`, or add a step that follows",
    ),
    (
        "SupplementaryGroups AmbientCapabilities PAMName",
        "would have only the rights of its user",
        "give the user those rights, and enable the job",
    ),
    (
        "Root* Bind* MountImage* Extension* NetworkNamespacePath IPCNamespacePath JoinsNamespaceOf Personality",
        "would see other files, or another network",
        "start the command with `systemd-run --wait --pipe -p …`",
    ),
    (
        "LoadCredential* SetCredential* ImportCredential",
        "would lack its credentials",
        "give them in `env_file`",
    ),
    (
        "OnClockChange OnTimezoneChange WakeSystem",
        "would run only on its schedule, and while the machine is awake",
        "enable the job if that will do",
    ),
    (
        "RestartPreventExitStatus RestartForceExitStatus",
        "would be retried whatever its exit status",
        "enable the job if that will do",
    ),
    (
        "StandardInputData TTY* Sockets OpenFile BusName",
        "would lack that input",
        "give it in `stdin`, or open it in the command",
    ),
];

const DEPENDENCIES: &str =
    "Wants Requires Requisite BindsTo Upholds Conflicts RequiresMountsFor WantsMountsFor";
/// What every running machine has reached or mounted, so that depending on it starts nothing.
const GIVEN: &str = "basic.target default.target local-fs.target multi-user.target \
    network-online.target network.target nss-lookup.target nss-user-lookup.target \
    remote-fs.target sysinit.target time-set.target time-sync.target timers.target \
    shutdown.target initrd-switch-root.target / /etc /run /tmp /usr /var /var/cache /var/lib /var/log /var/tmp";

/// What to say of a lost setting, and what to advise.
pub(super) struct Loss {
    pub(super) predicate: String,
    pub(super) help: &'static str,
    pub(super) disables: bool,
}

/// `None` if losing the setting changes nothing. `service` is the one that the timer starts.
pub(super) fn explain(setting: &Setting, job: &str, service: &str) -> Option<Loss> {
    let Setting {
        section,
        key,
        value,
        ..
    } = setting;
    let is_among = |names: &str| {
        let is_meant = |name: &str| {
            name.strip_suffix('*')
                .map_or(name == key, |it| key.starts_with(it))
        };
        names.split(' ').any(is_meant)
    };
    let is_off = (is_among("OnClockChange OnTimezoneChange WakeSystem FixedRandomDelay")
        && boolean(value) == Ok(false))
        || (key.ends_with("Action") && value == "none");
    if section == "Install" || section.starts_with("X-") || is_off || is_among(HARMLESS) {
        return None;
    }
    let loss = |effect: &str, help, disables| Loss {
        predicate: format!("is not carried over: `{job}` {effect}"),
        help,
        disables,
    };
    if is_among(SANDBOX) {
        if boolean(value) == Ok(false) {
            return None;
        }
        let help = "keep the timer, or confine the command with `systemd-run --wait --pipe -p …`";
        return Some(loss("runs without this sandbox setting", help, false));
    }
    let is_given = |name: &str| name == service || GIVEN.split(' ').any(|it| it == name);
    if is_among(DEPENDENCIES) && value.split_whitespace().all(is_given) {
        return Some(loss(MINOR[0].1, MINOR[0].2, false));
    }
    let minor = MINOR.iter().map(|row| (row, false));
    let mut rows = MAJOR.iter().map(|row| (row, true)).chain(minor);
    Some(match rows.find(|((names, ..), _)| is_among(names)) {
        Some(((_, effect, help), disables)) => loss(effect, help, disables),
        None => Loss {
            predicate: format!("in `[{section}]` is unknown, and may change what `{job}` does"),
            help: "check its spelling and its section, and enable the job if it can do without",
            disables: true,
        },
    })
}
