//! Files of inputs that pass from one task of a fan-out to the next.

use std::fs;

use rustix::process::{Signal, geteuid};
use serde_json::{Value, json};

use crate::process::eventually;
use crate::server::{Server, folder_with};
use crate::site::server_with;
use crate::workflow_tasks::{saved, start, start_in, task_folders};

const SAVE: &str = r#"cat "$TOCSIN_INPUTS" > seen$TOCSIN_ITEM_INDEX"#;

fn fan_out(count: usize, at_once: usize, settings: &str, script: &str) -> Server {
    start(&jobs(count, at_once, settings, script))
}

/// `count` tasks, `at_once` at a time, that each get an item and 1,000 bytes for each task.
fn jobs(count: usize, at_once: usize, settings: &str, script: &str) -> String {
    format!(
        r#"
        pools.few = {at_once}
        [jobs.etl]
        pool = "few"
        [jobs.etl.steps]
        list.javascript.source = 'export default [...Array({count}).keys()].map(n => n + "i".repeat(n * 7 % 11))'
        wide.javascript.source = 'export default "w".repeat({count} * 1000)'
        each = {{ for_each = "list", needs = ["wide"], {settings} command = '''{script}''' }}
        "#
    )
}

fn assert_saw_its_own(server: &Server, file: &str, index: usize, count: usize) {
    let item = format!("{index}{}", "i".repeat(index * 7 % 11));
    let expected = json!({ "list": item, "wide": "w".repeat(count * 1000) });
    assert!(saved(server, file) == expected, "{file} is wrong");
}

fn assert_each_saw_its_own(server: &Server, count: usize) {
    for index in 0..count {
        assert_saw_its_own(server, &format!("seen{index}"), index, count);
    }
}

#[test]
fn each_task_reads_its_own_item_and_nothing_is_left_after_the_step() {
    let server = fan_out(60, 8, "", SAVE);
    server.carry_out("etl").succeeds();
    assert_each_saw_its_own(&server, 60);
    assert_eq!(task_folders(&server), 0);
}

#[test]
fn a_task_that_meddles_with_its_file_spoils_nothing_for_the_next() {
    let deeds = [
        "echo spoiled > $F",
        "printf spoiled 1<> $F",
        "touch -r $F time; sleep 0.05; printf spoiled 1<> $F; touch -r time $F",
        ": > $F",
        "echo spoiled >> $F",
        "ln $F linked",
        "mv $F moved",
        "rm $F",
        "rm $F; ln -s $PWD/seen0 $F",
        "chmod 644 $F",
        "echo 1 > $F.other",
        "true",
    ];
    let cases = deeds.iter().enumerate();
    let cases = String::from_iter(cases.map(|(index, deed)| format!("{index}) {deed};; ")));
    let server = fan_out(
        deeds.len(),
        1,
        "",
        &format!(
            "set -e; F=$TOCSIN_INPUTS; {SAVE}; ls -l $F | grep -q ^-rw-------; \
             test $(ls ${{F%/*}}) = inputs.json; case $TOCSIN_ITEM_INDEX in {cases} esac"
        ),
    );
    server.carry_out("etl").succeeds();
    assert_each_saw_its_own(&server, deeds.len());
    assert_saw_its_own(&server, "linked", 5, deeds.len());
    assert_saw_its_own(&server, "moved", 6, deeds.len());
    assert_eq!(task_folders(&server), 0);
}

#[test]
fn a_process_that_is_left_running_keeps_its_tasks_inputs() {
    let mut ways = vec![("background = 'keep',", "")];
    if cfg!(target_os = "linux") {
        ways.push(("", "setsid"));
    }
    for (settings, prefix) in ways {
        let late = "touch began; for n in $(seq 600); do [ -e seen5 ] && break; sleep 0.1; done; \
                    cat <&3 > part; mv part late";
        let script = format!(
            "{SAVE}; [ $TOCSIN_ITEM_INDEX = 0 ] || exit 0; exec 3< $TOCSIN_INPUTS; \
             {prefix} sh -c '{late}' > /dev/null 2>&1 & until [ -e began ]; do sleep 0.01; done"
        );
        let server = fan_out(6, 1, settings, &script);
        server.carry_out("etl").succeeds();
        eventually("it has read", || server.path("late").exists().then_some(()));
        assert_saw_its_own(&server, "late", 0, 6);
        assert_each_saw_its_own(&server, 6);
    }
}

#[test]
fn a_file_that_is_passed_on_belongs_to_its_user_alone() {
    let user = if geteuid().is_root() {
        "user = 'nobody', cwd = '/',"
    } else {
        ""
    };
    let script = r#"cd "${TOCSIN_INPUTS%/*}" && test -O . -a -O inputs.json && ls -ld . | grep -q ^drwx------ && grep -q "$TOCSIN_ITEM}" inputs.json"#;
    let server = fan_out(6, 1, user, script);
    let open = std::os::unix::fs::PermissionsExt::from_mode(0o755);
    fs::set_permissions(server.path(""), open).expect("a folder");
    server.carry_out("etl").succeeds();
}

#[test]
fn files_that_wait_for_a_task_are_removed_at_shutdown_and_after_a_crash() {
    for signal in [Signal::TERM, Signal::KILL] {
        let retry = "retry = { attempts = 2, backoff = '1h' },";
        let server = fan_out(6, 1, retry, "echo $TOCSIN_ITEM_INDEX >> trail; false");
        server.begin("etl", Value::Null);
        eventually("each has been tried", || {
            let trail = fs::read_to_string(server.path("trail")).ok()?;
            (trail.contains('5') && task_folders(&server) == 1).then_some(())
        });
        let folder = server.stop(signal).1;
        if signal == Signal::TERM {
            let left = fs::read_dir(folder.path().join("tmp")).expect("a folder");
            assert_eq!(left.count(), 0);
        } else {
            let server = start_in(folder);
            eventually("it is gone", || (task_folders(&server) == 0).then_some(()));
        }
    }
}

#[cfg(target_os = "linux")]
#[test]
fn ten_times_the_tasks_write_at_most_twelve_times_the_bytes() {
    let [few, many] = [20, 200].map(|count| {
        // The server is the shell's parent.
        let script = "cksum < $TOCSIN_INPUTS > /dev/null; grep wchar /proc/$PPID/io >> written";
        // How much a database writes depends on how ends fall into passes.
        let folder = folder_with(&jobs(count, 2, "", script));
        let server = server_with(folder, &[("TOCSIN_DB", ":memory:")]);
        let id = server.begin("etl", Value::Null);
        // The server's answers would count too, so it is not asked meanwhile.
        let written = eventually("every task has run", || {
            let written = fs::read_to_string(server.path("written")).ok()?;
            (written.lines().count() == count).then_some(written)
        });
        server.ended(&id).succeeds();
        let bytes = written
            .split_whitespace()
            .filter_map(|it| it.parse::<u64>().ok());
        let bytes = Vec::from_iter(bytes);
        assert_eq!(bytes.len(), count);
        bytes.into_iter().max().expect("a count")
    });
    assert!(many > 200_000 && many <= 12 * few, "{few} and {many} bytes");
}
