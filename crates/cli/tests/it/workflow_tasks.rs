//! Workflows' tasks on a real server: inputs, outputs and crashes; and their simulation.

use std::collections::BTreeSet;
use std::fs;

use rustix::process::{Signal, geteuid};
use serde_json::{Value, json};

use crate::jobs_file::beside;
use crate::process::eventually;
use crate::server::{Server, folder_with};
use crate::site::{Site, answer, server_with};

const SECRET: &str = "s3cr3t-\"value";

/// A server whose temporary files go to `tmp` in its folder.
pub(crate) fn start(jobs: &str) -> Server {
    let folder = folder_with(jobs);
    fs::create_dir(folder.path().join("tmp")).expect("a folder");
    start_in(folder)
}

pub(crate) fn start_in(folder: tempfile::TempDir) -> Server {
    let temp = folder.path().join("tmp").display().to_string();
    server_with(
        folder,
        &[("SECRET", SECRET), ("RETRIES", "1"), ("TMPDIR", &temp)],
    )
}

pub(crate) fn task_folders(server: &Server) -> usize {
    fs::read_dir(server.path("tmp")).expect("a folder").count()
}

pub(crate) fn saved(server: &Server, name: &str) -> Value {
    serde_json::from_slice(&fs::read(server.path(name)).expect("a file")).expect("JSON")
}

const SAVE: &str = r#"command = 'cp "$TOCSIN_INPUTS" saved.json'"#;

#[test]
fn outputs_pass_through_commands_requests_and_scripts() {
    let site = Site::start(|request, _| match &*request.target {
        "/text" => answer(200, "", "plain words"),
        _ => answer(200, "", &request.body),
    });
    let server = start(&format!(
        r#"
        [jobs.etl.steps]
        list.command = '''printf '\357\273\277[{{"id": "a/b c"}}, {{"id": 7}}]\r\n' > "$TOCSIN_OUTPUT"'''
        quiet.command = 'true'
        text.http.url = "{url}/text"
        send = {{ for_each = "list", needs = ["text"], http = {{ url = "{url}/${{item.id}}", method = "POST", body = {{ id = "${{item.id}}", note = "${{inputs.text}}!" }} }} }}
        tag = {{ for_each = "send", javascript.source = "export default [run.step, run.itemIndex, run.item.id, run.attempt]" }}
        show = {{ for_each = "list", env.ID = "${{item.id}}", command = 'echo "[\"$TOCSIN_STEP $ID\", $TOCSIN_ITEM_INDEX, $TOCSIN_ITEM, $TOCSIN_ATTEMPT]" > $TOCSIN_OUTPUT' }}
        count = {{ needs = ["tag"], javascript.source = "await null; return run.inputs.list.length // of items" }}
        save = {{ needs = ["count", "show", "quiet"], {SAVE} }}
        "#,
        url = site.url
    ));
    server.carry_out("etl").succeeds();
    assert_eq!(
        saved(&server, "saved.json"),
        json!({
            "list": [{ "id": "a/b c" }, { "id": 7 }],
            "quiet": null,
            "text": "plain words",
            "send": [{ "id": "a/b c", "note": "plain words!" }, { "id": 7, "note": "plain words!" }],
            "tag": [["tag", 0, "a/b c", 1], ["tag", 1, 7, 1]],
            "show": [["show a/b c", 0, { "id": "a/b c" }, 1], ["show 7", 1, { "id": 7 }, 1]],
            "count": 2,
        })
    );
    let requests = site.requests();
    let targets: BTreeSet<_> = requests.iter().map(|it| &*it.target).collect();
    assert_eq!(targets, BTreeSet::from(["/text", "/a%2Fb%20c", "/7"]));
    let keys: BTreeSet<_> = requests
        .iter()
        .map(|it| &it.headers["idempotency-key"])
        .collect();
    assert_eq!((keys.len(), task_folders(&server)), (3, 0));
}

#[test]
fn an_item_cannot_lead_a_request_out_of_its_path() {
    let site = Site::start(|_, _| answer(200, "", ""));
    let server = start(&format!(
        r#"
        [jobs.path.steps]
        list.command = """echo '["...", "..", ".", "a.."]' > $TOCSIN_OUTPUT"""
        send = {{ for_each = "list", http.url = "{url}/users/${{item}}/delete" }}
        [jobs.query.steps]
        list.command = """echo '[".."]' > $TOCSIN_OUTPUT"""
        send = {{ for_each = "list", http.url = "{url}/find?in=/${{item}}" }}
        "#,
        url = site.url
    ));
    server.carry_out("query").succeeds();
    server.carry_out("path");
    let run = server.get("/runs/path-1");
    assert_eq!(run["steps"][1]["tasks"]["failed"], 2, "{run:#}");
    assert!(run.to_string().contains("`${item}` would be `.` or `..`"));
    assert_eq!(
        BTreeSet::from_iter(site.requests().iter().map(|it| &*it.target)),
        BTreeSet::from(["/find?in=/..", "/users/.../delete", "/users/a../delete"])
    );
}

#[test]
fn a_bad_output_fails_its_attempt_with_the_reason() {
    let site = Site::start(|_, _| answer(200, "", "[-9223372036854775809]"));
    let wide = format!("http.url = '{}/wide'", site.url);

    let cases = [
        (
            r#"command = 'printf "[1,\n oops]" > $TOCSIN_OUTPUT'"#,
            "is not JSON: expected value at line 2 column 2",
        ),
        (
            r#"command = 'printf "\351" > $TOCSIN_OUTPUT'"#,
            "is not UTF-8",
        ),
        (
            "command = 'mkfifo $TOCSIN_OUTPUT'",
            "expected a regular file",
        ),
        (
            "command = 'mkdir $TOCSIN_OUTPUT'",
            "expected a regular file",
        ),
        (
            "command = 'ln -s $TOCSIN_INPUTS $TOCSIN_OUTPUT'",
            "expected a regular file",
        ),
        (
            "command = 'true', env.A = '${inputs.first.key}'",
            "expected an object or a list before `.key`",
        ),
        (
            &wide,
            "the integer -9223372036854775809, which does not fit",
        ),
        (
            "command = 'echo [1, 18446744073709551616] > $TOCSIN_OUTPUT'",
            "the integer 18446744073709551616, which does not fit",
        ),
        (
            "javascript.source = 'export default () => 1'",
            "a result that JSON can hold",
        ),
        (
            "javascript.source = 'const a = []; a.push(a); return a'",
            "circular",
        ),
        ("javascript.source = 'return ('", "SyntaxError"),
    ];
    let job = |(n, (action, _)): (usize, &(&str, _))| {
        format!(
            "jobs.j{n}.steps = {{ first.noop = true, bad = {{ needs = ['first'], {action} }} }}\n"
        )
    };
    let server = start(&cases.iter().enumerate().map(job).collect::<String>());
    for (n, (_, reason)) in cases.iter().enumerate() {
        server.carry_out(&format!("j{n}")).is("failed", reason);
    }
    assert_eq!(task_folders(&server), 0);
}

#[test]
fn an_output_that_holds_a_secret_fails_and_names_its_variable() {
    let site =
        Site::start(|request, _| answer(200, "", &json!([request.headers["x-key"]]).to_string()));
    let server = start(&format!(
        r#"
        jobs.command.steps.leak = {{ env.KEY = "${{SECRET}}", command = '''printf '{{"s3cr3t-\\"value": 1}}' > $TOCSIN_OUTPUT''' }}
        jobs.request.steps.leak.http = {{ url = "{}", headers.x-key = "${{SECRET}}" }}
        jobs.script.steps.leak = {{ env.KEY = "${{SECRET}}", javascript.source = "return {{ a: ['is ' + env.KEY] }}" }}
        "#,
        site.url
    ));
    for job in ["command", "request", "script"] {
        server
            .carry_out(job)
            .is("failed", "its output holds the value of `${SECRET}`");
        assert!(
            !server
                .get(&format!("/runs/{job}-1"))
                .to_string()
                .contains("s3cr3t")
        );
    }
}

#[test]
fn an_output_is_passed_on_exactly_as_it_was_given() {
    let server = start(&format!(
        r#"
        [jobs.exact.steps]
        give = {{ env.V = "${{RETRIES}}", command = 'cp given.json $TOCSIN_OUTPUT' }}
        save = {{ needs = ["give"], {SAVE} }}
        "#
    ));
    let given = json!({
        "host": "web1", "n": 10, "1": [u64::MAX, i64::MIN, 1e30, 0.5],
        "text": ["\\", "\" 18446744073709551616"],
    });
    fs::write(server.path("given.json"), given.to_string()).unwrap();
    server.carry_out("exact").succeeds();
    assert_eq!(saved(&server, "saved.json")["give"], given);
}

#[test]
fn an_item_too_large_for_a_variable_is_only_in_the_inputs() {
    let list = r#"list.javascript.source = "return ['x'.repeat(200000)]""#;
    let server = start(&format!(
        r#"
        [jobs.file.steps]
        {list}
        each = {{ for_each = "list", command = 'test "${{TOCSIN_ITEM-unset}} $TOCSIN_ITEM_INDEX" = "unset 0" && cp $TOCSIN_INPUTS saved.json' }}
        [jobs.variable.steps]
        {list}
        each = {{ for_each = "list", env.BIG = "${{item}}", command = 'true' }}
        "#
    ));
    server.carry_out("file").succeeds();
    assert_eq!(saved(&server, "saved.json")["list"], "x".repeat(200_000));
    server
        .carry_out("variable")
        .is("failed", "`BIG` would have 200000 bytes");
}

#[test]
fn a_tasks_files_belong_to_its_user_alone() {
    let user = if geteuid().is_root() {
        "user = 'nobody', "
    } else {
        ""
    };
    let server = Server::start(&format!(
        r#"
        [jobs.own.steps]
        first.javascript.source = "return 5"
        copy = {{ needs = ["first"], {user}cwd = "/", command = 'cd "${{TOCSIN_INPUTS%/*}}" && test -O . && ls -ld . | grep -q ^drwx------ && cp "$TOCSIN_INPUTS" new && mv new "$TOCSIN_OUTPUT"' }}
        save = {{ needs = ["copy"], {SAVE} }}
        "#
    ));
    server.carry_out("own").succeeds();
    assert_eq!(saved(&server, "saved.json")["copy"], json!({ "first": 5 }));
}

#[test]
fn a_killed_server_resumes_at_the_item_that_was_lost() {
    let server = start(&format!(
        r#"
        pools.one = 1
        [jobs.etl]
        pool = "one"
        on_lost = "rerun"
        [jobs.etl.steps]
        list.command = 'echo list >> trail; echo [1,2,3] > $TOCSIN_OUTPUT'
        each = {{ for_each = "list", command = 'echo $TOCSIN_ITEM.$TOCSIN_ATTEMPT >> trail; [ $TOCSIN_ITEM.$TOCSIN_ATTEMPT != 2.1 ] || sleep 600; echo $((TOCSIN_ITEM * 10)) > $TOCSIN_OUTPUT' }}
        save = {{ needs = ["each"], {SAVE} }}
        "#
    ));
    let id = server.begin("etl", Value::Null);
    let trail = server.path("trail");
    let trail = || fs::read_to_string(&trail).unwrap_or_default();
    eventually("the second item runs", || {
        trail().contains("2.1").then_some(())
    });
    assert_eq!(task_folders(&server), 1);
    let server = start_in(server.stop(Signal::KILL).1);
    server.ended(&id).succeeds();
    assert_eq!(trail(), "list\n1.1\n2.1\n2.2\n3.1\n");
    assert_eq!(saved(&server, "saved.json")["each"], json!([10, 20, 30]));
    assert_eq!(task_folders(&server), 0);
}

#[test]
fn a_simulation_takes_options_for_steps_and_shows_them() {
    let jobs = r#"
        pools.two = 2
        [jobs.etl]
        schedule = "0 10 * * *"
        pool = "two"
        [jobs.etl.steps]
        list.command = "true"
        load = { for_each = "list", command = "true" }
        ok = { needs = ["load"], approval = true, timeout = "3h" }
        ship = { needs = ["ok"], command = "true" }
    "#;
    let simulate = |flags: &str| {
        let line =
            format!("simulate jobs.toml --tz UTC --from 2026-03-02 --to 2026-03-03T00:00 {flags}");
        beside(jobs, &line.split_whitespace().collect::<Vec<_>>())
    };
    let shipping = |flags: &str| {
        let step = &simulate(&format!("{flags} --json")).exits(0).json()[0]["steps"][3];
        let at = step["started_at"]
            .as_str()
            .map_or("never", |at| &at[11..16]);
        format!("{at} {}", step["state"].as_str().expect("a state"))
    };
    for (flags, expected) in [
        ("", "10:00 succeeded"),
        ("--takes etl=1m", "10:03 succeeded"),
        (
            "--takes etl=1m --takes etl.load=10m --items etl/load=5",
            "10:31 succeeded",
        ),
        ("--takes etl/ok=2h --fail etl/ship", "12:00 failed"),
        (
            "--takes etl/ok=1h --down 2026-03-02T10:30..2026-03-02T12:30",
            "12:30 succeeded",
        ),
        ("--takes etl/ok=4h", "never skipped"),
        ("--fail etl/ok", "never skipped"),
    ] {
        assert_eq!(shipping(flags), expected, "{flags}");
    }
    simulate("--fail etl/ok")
        .prints("3 of 3 items done")
        .prints("nobody approved it within 3h");
    simulate("--fail etl/lod")
        .exits(2)
        .says("did you mean `load`?");
    simulate("--items etl/ship=2")
        .exits(2)
        .says("has no part in a `for_each`");
}

#[test]
fn a_script_gets_and_gives_wide_integers_exactly() {
    let server = start(&format!(
        r#"
        [jobs.exact.steps]
        give.javascript.source = "console.log(run.payload, typeof run.payload.small); return run.payload"
        pass = {{ needs = ["give"], javascript.source = "return run.inputs.give" }}
        save = {{ needs = ["pass"], {SAVE} }}
        "#
    ));
    let given = json!({ "ids": [{ "id": (1_u64 << 53) + 1 }, u64::MAX, i64::MIN], "small": (1_u64 << 53) - 1 });
    let ended = server
        .ended(&server.begin("exact", given.clone()))
        .succeeds();
    assert!(
        ended.log.contains(&format!("{given} number")),
        "{}",
        ended.log
    );
    assert_eq!(saved(&server, "saved.json")["pass"], given);
}

#[test]
fn a_number_that_would_change_is_refused_wherever_it_comes_in() {
    const WIDE: &str = "18446744073709551616";
    let site =
        crate::site::Site::start(|_, _| crate::site::answer(200, "", "[0.12345678901234567891]"));
    let server = crate::site::server_with(
        crate::server::folder_with(&format!(
            r#"
            [jobs]
            plain.noop = true
            script.steps.a.javascript.source = "return [{WIDE}n]"
            command.steps.a.command = "echo 12345678901234567.89 > $TOCSIN_OUTPUT"
            request.steps.a.http.url = "{}"
            "#,
            site.url
        )),
        &[],
    );
    for job in ["script", "command"] {
        server.carry_out(job).is("failed", "would be rounded");
    }
    let step = &server.carry_out("request").succeeds().run["steps"][0];
    assert!(
        step["output_not_kept"]
            .to_string()
            .contains("would be rounded")
    );

    for args in [
        ["trigger", "plain", "--payload", WIDE],
        ["approve", "plain-1", "--value", WIDE],
    ] {
        server.client(&args).exits(2).says("would be rounded");
    }
    let http = reqwest::blocking::Client::builder()
        .no_proxy()
        .build()
        .unwrap();
    for (path, key) in [
        ("jobs/plain/runs", "payload"),
        ("runs/plain-1/approve", "value"),
    ] {
        let request = http.post(format!("{}/api/v1/{path}", server.url));
        let request = request.bearer_auth(crate::server::TOKEN);
        let answer = request
            .body(format!(r#"{{"{key}": [{WIDE}]}}"#))
            .send()
            .unwrap();
        assert_eq!(answer.status(), 422);
        assert!(answer.text().unwrap().contains(WIDE));
    }
    assert!(server.runs("plain").is_empty());
}

#[test]
fn a_payloads_floats_keep_their_last_digit() {
    let server = start(r#"jobs.echo.command = 'echo "$TOCSIN_PAYLOAD"'"#);
    let given = json!(Vec::from_iter((1..200).map(|n| f64::from(n) / 7e5)));
    let log = server.ended(&server.begin("echo", given.clone())).log;
    assert_eq!(log.trim(), given.to_string());
}

#[test]
fn a_scripts_inputs_behave_as_plain_data() {
    let server = start(&format!(
        r#"
        [jobs.etl.steps]
        a.command = 'echo 9007199254740993 > "$TOCSIN_OUTPUT"'
        b.javascript.source = 'export default [1]'
        c.needs = ["a", "b"]
        c.javascript.source = """
          run.inputs.b.push(2); const copy = {{ ...run }}.inputs; run.inputs.a += 1n;
          export default [Object.keys(run.inputs), Object.freeze(copy)]"""
        save = {{ needs = ["c"], {SAVE} }}
        "#
    ));
    server.carry_out("etl").succeeds();
    assert_eq!(
        saved(&server, "saved.json")["c"],
        json!([["a", "b"], { "a": 9_007_199_254_740_994_u64, "b": [1, 2] }])
    );
}
