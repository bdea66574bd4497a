//! Each setting is carried over, or disables the job, or changes nothing of what runs.

use serde_json::{Value, json};

use super::{DAILY, SERVICE, job, pair};
use crate::import::import_files;
use crate::support::Finished;

/// `line` begins with its section's name.
fn with(line: &str) -> Finished {
    let (section, setting) = line.split_once(' ').expect("a section and a setting");
    let lines = format!("[{section}]\n{setting}\n");
    match section {
        "Timer" => pair(&format!("{DAILY}{lines}"), SERVICE),
        _ => pair(DAILY, &format!("{SERVICE}{lines}")),
    }
}

#[test]
fn a_setting_with_a_counterpart_becomes_it() {
    for (line, pointer, expected) in [
        ("Timer RandomizedOffsetSec=10min", "/jitter", json!("10m")),
        ("Service Nice=-5", "/nice", json!(-5)),
        ("Service UMask=27", "/umask", json!("027")),
        ("Service MemoryMax=1.5G", "/limits/memory", json!("1536MiB")),
        (
            "Service MemoryMax=1G 1024M",
            "/limits/memory",
            json!("2GiB"),
        ),
        (
            "Service MemoryLimit=5000000",
            "/limits/memory",
            json!("5MiB"),
        ),
        (
            "Service LimitCPU=90:infinity",
            "/limits/cpu_time",
            json!("1m 30s"),
        ),
        ("Service LimitCPU=1500ms", "/limits/cpu_time", json!("2s")),
        (
            "Service LimitNOFILE=1024:4096",
            "/limits/open_files",
            json!(4096),
        ),
        (
            "Service Restart=on-failure",
            "/retry",
            json!({ "attempts": 5, "backoff": "100ms" }),
        ),
        (
            "Service StateDirectory=app",
            "/env/STATE_DIRECTORY",
            json!("/var/lib/app"),
        ),
        (
            "Service LogsDirectory=a b",
            "/env/LOGS_DIRECTORY",
            json!("/var/log/a:/var/log/b"),
        ),
        (
            "Service RuntimeDirectory=app",
            "/env/RUNTIME_DIRECTORY",
            json!("/run/app"),
        ),
        ("Service PassEnvironment=A", "/inherit_env", json!(["A"])),
        ("Service User=", "/user", json!("root")),
        ("Service WorkingDirectory=", "/cwd", json!("/")),
        ("Service RuntimeMaxSec=90", "/timeout", json!("1m 30s")),
        (
            "Service Type=oneshot\nTimeoutStartSec=2\nExecStartPre=/bin/a\nExecStart=/bin/b",
            "/timeout",
            json!("6s"),
        ),
        (
            "Service RuntimeMaxSec=2\nExecStartPre=/bin/a\nExecStopPost=/bin/b\nTimeoutStopSec=5",
            "/timeout",
            json!("1m 37s"),
        ),
    ] {
        let job = job(&with(line).exits(0));
        assert_eq!(job.pointer(pointer), Some(&expected), "{line}");
        assert_eq!(job["enabled"], Value::Null, "{line}");
    }
}

#[test]
fn a_setting_whose_meaning_is_lost_disables_the_job() {
    for line in [
        "Timer OnUnitInactiveSec=1h",
        "Timer OnBootSec=5min",
        "Timer OnClockChange=yes",
        "Timer WakeSystem=yes",
        "Unit Requires=db.service",
        "Unit RequiresMountsFor=/backup",
        "Unit OnFailure=mail.service",
        "Unit SuccessAction=reboot",
        "Unit ConditionUser=ann",
        "Unit ConditionPathExistsGlob=/a/*\n[Service]\nUser=nobody",
        "Service EnvironmentFile=-/missing/a\nExecStartPre=/bin/a",
        "Service EnvironmentFile=-/missing/a\nType=oneshot\nExecStart=/bin/a",
        "Service EnvironmentFile=/a.env\nExecCondition=/bin/touch /a.env",
        "Unit StartLimitIntervalSec=1d",
        "Service Group=adm",
        "Service SupplementaryGroups=adm",
        "Service DynamicUser=yes",
        "Service RootDirectory=/srv",
        "Service BindPaths=/a:/b",
        "Service LoadCredential=key:/key",
        "Service EnvironmentFile=/etc/*.env",
        "Service StandardInput=tty",
        "Service Restart=always",
        "Service Type=notify",
        "Service ExecStart=/bin/second",
        "Service ExecStartPost=/bin/beside",
        "Service ExecStartPre=@/bin/a b",
        "Service ExecStartPre=+/bin/a\nUser=nobody",
        "Service ExecStartPre=/bin/a %H",
        "Service ExecStop=/bin/kill $MAINPID",
        "Service Enviroment=A=1",
    ] {
        let key = line.split([' ', '=']).nth(1).unwrap();
        let done = with(line).exits(0).says(&format!("`{key}=`"));
        assert_eq!(
            job(&done.says("so the job is disabled"))["enabled"],
            false,
            "{line}"
        );
    }
}

#[test]
fn a_sandbox_a_priority_or_an_order_is_a_warning() {
    for line in [
        "Service ProtectSystem=strict",
        "Service CapabilityBoundingSet=",
        "Service IOSchedulingClass=idle",
        "Service MemoryMax=20%",
        "Service LimitNOFILE=infinity",
        "Service LimitAS=1G",
        "Unit After=db.service",
        "Unit Wants=network-online.target",
    ] {
        let done = with(line).exits(0).says("is not carried over");
        assert_eq!(job(&done)["enabled"], Value::Null, "{line}");
    }
}

#[test]
fn a_byte_that_is_not_text_matters_only_where_it_is_used() {
    let import = |service: &[u8]| {
        let files = [("a.timer", DAILY.as_bytes()), ("a.service", service)];
        import_files(&files, &["systemd", "--json"])
    };
    let done = import(b"# caf\xe9\n[Unit]\nDescription=caf\xe9\n[Service]\nExecStart=/bin/a\n");
    assert_eq!(job(&done.exits(0))["enabled"], Value::Null);
    let done = import(b"[Service]\nExecStart=/bin/a\nEnvironment=A=caf\xe9\n").exits(1);
    assert_eq!(
        job(&done.says("a.service:3:").says("not valid UTF-8"))["enabled"],
        false
    );
}

#[test]
fn env_files_are_written_as_a_jobs_file_reads_them() {
    let service = format!("{SERVICE}EnvironmentFile=-/missing/a\nEnvironmentFile=-/missing/b\n");
    let files = [
        ("a.timer", DAILY.as_bytes()),
        ("a.service", service.as_bytes()),
    ];
    let done = import_files(&files, &["systemd"]).exits(0);
    done.prints("/missing/a").prints("/missing/b");
}

#[test]
fn a_limit_that_makes_no_sense_is_refused() {
    for setting in [
        "Nice=20",
        "MemoryMax=1x",
        "MemoryMax=nan",
        "LimitCPU=soon",
        "LimitNOFILE=-1",
    ] {
        let done = with(&format!("Service {setting}")).exits(1);
        assert_eq!(job(&done.says("a.service:4:"))["enabled"], false);
    }
}

#[test]
fn a_fixed_offset_is_said_to_vary() {
    with("Timer RandomizedOffsetSec=10min")
        .exits(0)
        .says("a new delay for each run");
}

#[test]
fn a_folder_outside_its_parent_is_refused() {
    for name in ["..:", ".:", ":", "a/..:b", "a:../b", "/:"] {
        let done = with(&format!("Service RuntimeDirectory={name}")).exits(1);
        let job = job(&done.says("expected a relative path"));
        assert_eq!(job["enabled"], false, "{name}");
        assert_eq!(job["command"], json!(["/bin/true"]), "{name}");
    }
}
