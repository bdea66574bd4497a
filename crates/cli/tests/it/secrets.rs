//! Secrets stay secret, wherever they come from.

use std::fs;

use reqwest::Method;
use reqwest::blocking::Client;
use rustix::process::{Signal, geteuid};
use serde_json::{Value, json};
use tocsin_testing::{Database, Postgres};

use crate::process::{Running, eventually};
use crate::server::{Server, TOKEN, folder_with, serve_command};
use crate::site::{Site, answer, server_with};
use crate::support::{command, finish};

/// Someone who holds a token, and has signed in with it.
struct Reader {
    url: String,
    token: String,
    http: Client,
}

impl Reader {
    fn with_role(server: &Server, role: &str) -> Self {
        let made = server.post("/tokens", json!({ "name": role, "role": role }));
        let http = Client::builder()
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none());
        Self {
            url: server.url.clone(),
            token: made["token"].as_str().expect("a token").into(),
            http: http.build().expect("an HTTP client"),
        }
    }

    fn send(&self, method: Method, path: &str) -> (u16, String) {
        let request = self
            .http
            .request(method, format!("{}/api/v1{path}", self.url));
        let answer = request.bearer_auth(&self.token).send().expect("an answer");
        (answer.status().as_u16(), answer.text().expect("a body"))
    }

    #[track_caller]
    fn get(&self, path: &str) -> String {
        let (status, text) = self.send(Method::GET, path);
        assert_eq!(status, 200, "{path}: {text}");
        text
    }

    fn sign_in(&self) -> reqwest::blocking::Response {
        (self.http.post(format!("{}/sign-in", self.url)))
            .header("origin", &self.url)
            .header("content-type", "application/x-www-form-urlencoded")
            .body(format!("token={}", self.token))
            .send()
            .expect("an answer")
    }

    fn pages(&self, paths: &[String]) -> Vec<String> {
        let answer = self.sign_in();
        let cookie = answer.headers()["set-cookie"].to_str().expect("a cookie");
        let cookie = cookie.split(';').next().unwrap_or_default();
        let page = |path: &String| {
            let request = self.http.get(format!("{}{path}", self.url));
            let answer = request.header("cookie", cookie).send().expect("an answer");
            assert_eq!(answer.status(), 200, "{path}");
            answer.text().expect("a page")
        };
        paths.iter().map(page).collect()
    }
}

/// Where each secret comes from. Every one is `planted-` and its name.
const REFERRED_TO: [&str; 12] = [
    "file-by-name",
    "file-referred",
    "file-listed",
    "file-url",
    "file-second-line",
    "server-by-name",
    "server-referred",
    "server-listed",
    "server-url",
    "other-step",
    "notifier-key",
    "notifier-path",
];
const LITERAL: [&str; 10] = [
    "env-by-name",
    "env-listed",
    "env-url",
    "step-listed",
    "assignment",
    "flag",
    "header",
    "query",
    "body",
    "script",
];

const VARS: &str = "
DB_PASSWORD=planted-file-by-name
FIRST=planted-file-referred
PIN=planted-file-listed
DSN=postgres://app:planted-file-url@db/app
PRIVATE_KEY='BEGIN
planted-file-second-line'
";

const SERVER_VARIABLES: [(&str, &str); 7] = [
    ("AWS_SECRET", "planted-server-by-name"),
    ("SECOND", "planted-server-referred"),
    ("CODE", "planted-server-listed"),
    ("CACHE", "redis://:planted-server-url@cache"),
    ("THIRD", "planted-other-step"),
    ("SIGNER", "planted-notifier-key"),
    ("CHANNEL", "planted-notifier-path"),
];

/// Each job writes what it prints to a file too, which shows that it did print it.
const JOBS: &str = r#"
notify = ["ops"]
notifiers.ops = { webhook = "SITE/${CHANNEL}", secret = "${SIGNER}" }

[jobs.shell]
command = '''
    set -x; API_TOKEN=planted-assignment; : --password planted-flag
    { env | grep planted; echo "$API_TOKEN" planted-flag; cat known; } | tee printed-shell
    echo "user:$DB_PASSWORD" | base64; exit 1'''
env_file = "vars"
secrets = ["PIN", "CODE", "WORD"]
env = { A = "${FIRST}", B = "${SECOND}", MY_PASS = "planted-env-by-name", WORD = "planted-env-listed", URL = "https://me:planted-env-url@example.org" }

[jobs.flow.steps]
one = { command = "true", env = { C = "${THIRD}", PHRASE = "planted-step-listed" }, secrets = ["PHRASE"] }
two = { needs = ["one"], command = "{ printenv THIRD; cat phrase; } | tee printed-flow; exit 1" }

[jobs.request.http]
url = "SITE/echo?access_token=planted-query"
headers = { Authorization = "Bearer planted-header" }
body = { login = { password = "planted-body" } }

[jobs.script]
javascript.source = """
    const apiKey = "planted-script";
    console.log(apiKey, env.AWS_SECRET); throw new Error(apiKey)"""
"#;

/// Runs every job, and finds no secret in anything that others than an administrator can read.
fn print_planted_secrets(database: Option<&Database>) -> Server {
    let site = Site::start(|request, _| match request.headers.get("authorization") {
        Some(header) => answer(
            500,
            "",
            &format!("{} {header} {}", request.target, request.body),
        ),
        None => answer(204, "", ""),
    });
    let folder = folder_with(&JOBS.replace("SITE", &site.url));
    for (name, text) in [
        ("vars", VARS),
        ("known", "planted-notifier-key planted-notifier-path\n"),
        ("phrase", "planted-step-listed\n"),
    ] {
        fs::write(folder.path().join(name), text).expect("it is written");
    }
    let server = Server::start_in(folder, |serve| {
        serve
            .arg("--echo-output")
            .envs(SERVER_VARIABLES)
            .env("NO_PROXY", "*");
        serve.envs(database.map(|it| ("TOCSIN_DB", it.url())));
    });
    let (viewer, operator) = (
        Reader::with_role(&server, "viewer"),
        Reader::with_role(&server, "operator"),
    );
    let mut seen = Vec::new();
    for job in ["shell", "flow", "request", "script"] {
        server.post(&format!("/jobs/{job}/runs"), json!({}));
        server.run_in(job, "failed");
        let log = viewer.get(&format!("/runs/{job}-1/log"));
        assert!(log.contains("***"), "{log}");
        let paths = [format!("/jobs/{job}"), format!("/runs/{job}-1")];
        seen.extend(paths.iter().map(|path| viewer.get(path)));
        seen.extend(viewer.pages(&paths));
        seen.extend(viewer.pages(&[format!("/jobs/{job}/edit")]));
        seen.extend([log, viewer.get(&format!("/jobs/{job}/why"))]);
        seen.push(operator.send(Method::POST, &format!("/jobs/{job}/pause")).1);
        let mut client = command(&["jobs", job]);
        client
            .env("TOCSIN_URL", &server.url)
            .env("TOCSIN_TOKEN", &viewer.token);
        seen.push(finish(&mut client).exits(0).stdout);
    }
    eventually("the alerts are delivered", || {
        (viewer.get("/alerts").matches("\"delivered\"").count() == 4).then_some(())
    });
    seen.extend(["/jobs", "/runs", "/alerts", "/nodes"].map(|path| viewer.get(path)));
    seen.extend(viewer.pages(&["/".into(), "/timeline".into(), "/servers".into()]));
    seen.extend([
        server.metrics(),
        server.process.stdout(),
        server.process.stderr(),
    ]);
    let (sent, alerts): (Vec<_>, Vec<_>) = site
        .requests()
        .into_iter()
        .partition(|it| it.target.starts_with("/echo"));
    seen.extend(alerts.into_iter().map(|alert| alert.body));
    for text in seen {
        assert!(!text.contains("planted-"), "{text}");
        // `user:` and the first secret, in base64.
        assert!(!text.contains("YW50ZWQtZmlsZS1ieS1uYW1l"), "{text}");
    }

    let printed = ["printed-shell", "printed-flow"]
        .map(|name| fs::read_to_string(server.path(name)).expect("a file"));
    let printed = format!(
        "{} {} {} {} planted-script",
        printed.concat(),
        sent[0].target,
        sent[0].headers["authorization"],
        sent[0].body
    );
    let definitions = server.get("/jobs").to_string();
    for name in REFERRED_TO.iter().chain(&LITERAL) {
        let secret = format!("planted-{name}");
        assert!(printed.contains(&secret), "no job printed {secret}");
        assert_eq!(
            definitions.contains(&secret),
            LITERAL.contains(name),
            "{secret}"
        );
    }
    server
}

fn check_stored(stored: &str) {
    assert!(
        stored.contains("planted-env-by-name"),
        "the definitions are among what was read"
    );
    for name in REFERRED_TO {
        assert!(
            !stored.contains(&format!("planted-{name}")),
            "{name} is stored"
        );
    }
}

#[test]
fn no_planted_secret_is_shown_and_none_that_was_referred_to_is_stored_in_sqlite() {
    let server = print_planted_secrets(None);
    let files =
        ["tocsin.db", "tocsin.db-wal"].map(|name| fs::read(server.path(name)).unwrap_or_default());
    check_stored(&String::from_utf8_lossy(&files.concat()));
}

#[test]
fn no_planted_secret_is_shown_and_none_that_was_referred_to_is_stored_in_postgresql() {
    let database = Database::fresh();
    let _server = print_planted_secrets(Some(&database));
    let columns = database.sql(
        "SELECT table_name, column_name, data_type FROM information_schema.columns WHERE table_schema = current_schema()",
    );
    let values = columns.iter().flat_map(|column| {
        let (table, name) = (&column[0], &column[1]);
        let text = match &*column[2] {
            "bytea" => format!("encode(\"{name}\", 'escape')"),
            _ => format!("\"{name}\"::text"),
        };
        database
            .sql(&format!("SELECT coalesce({text}, '') FROM \"{table}\""))
            .concat()
    });
    check_stored(&values.collect::<Vec<_>>().join("\n"));
}

#[test]
fn a_traced_password_from_env_file_reaches_neither_a_viewer_nor_the_webhook() {
    let site = Site::start(|_, _| answer(204, "", ""));
    let folder = folder_with(&format!(
        r#"
        notify = ["ops"]
        notifiers.ops.webhook = "{}"
        jobs.job = {{ command = 'set -x; false "$DB_PASSWORD"', shell = "bash", env_file = "vars" }}
        "#,
        site.url
    ));
    fs::write(folder.path().join("vars"), "DB_PASSWORD=\"it's hunter2\"").unwrap();
    let server = server_with(folder, &[]);
    assert_eq!(server.carry_out("job").log, "+ false '***'\n");
    let alert = eventually("the alert arrives", || site.requests().pop());
    assert_eq!(
        serde_json::from_str::<Value>(&alert.body).unwrap()["log"],
        "+ false '***'"
    );
}

#[test]
fn a_step_masks_what_another_step_expands() {
    let jobs = r#"
        [jobs.job.steps]
        one = { command = "true", env = { A = "${WORD}" } }
        two = { needs = ["one"], command = "printenv WORD" }
    "#;
    let server = server_with(folder_with(jobs), &[("WORD", "open sesame")]);
    let log = server.carry_out("job").succeeds().log;
    assert!(log.contains("***\n") && !log.contains("sesame"), "{log}");
}

#[test]
fn a_short_value_is_masked_only_as_a_word_and_home_never() {
    let jobs =
        r#"jobs.job = { command = 'echo 1415 $N $H', env = { N = "${COUNT}", H = "${HOME}" } }"#;
    let server = server_with(
        folder_with(jobs),
        &[("COUNT", "1"), ("HOME", "/home/someone")],
    );
    assert_eq!(
        server.carry_out("job").succeeds().log,
        "1415 *** /home/someone\n"
    );
}

const SHOW_NAMES: &str = "for name in OTHER_KEY REGION SIGNER PAGER_TOKEN LANG; do printenv $name > /dev/null && echo $name; done; true";
const NAMES: [(&str, &str); 5] = [
    ("OTHER_KEY", "of another job"),
    ("REGION", "north"),
    ("SIGNER", "of a notifier"),
    ("PAGER_TOKEN", "of another notifier"),
    ("LANG", "C"),
];

#[test]
fn inherit_env_chooses_among_the_servers_variables_and_never_a_notifiers() {
    let jobs = format!(
        r#"
        notifiers.hook = {{ webhook = "http://127.0.0.1:1/${{LANG}}", secret = "${{SIGNER}}" }}
        notifiers.pager.command = 'echo "$PAGER_TOKEN, $SIGNER." > paged'
        [jobs]
        usual.command = '{SHOW_NAMES}'
        none = {{ command = '{SHOW_NAMES}', inherit_env = false }}
        some = {{ inherit_env = ["REGION", "SIGNER"], steps.one.command = '{SHOW_NAMES}' }}
        asks = {{ command = '{SHOW_NAMES}', inherit_env = false, env.SIGNER = "${{SIGNER}}" }}
        script = {{ javascript.source = "console.log(env.REGION, env.OTHER_KEY, env.SIGNER)", inherit_env = ["REGION"] }}
        "#
    );
    let server = server_with(folder_with(&jobs), &NAMES);
    let log = |job| server.carry_out(job).succeeds().log;
    assert_eq!(log("usual"), "OTHER_KEY\nREGION\nLANG\n");
    assert_eq!(log("none"), "LANG\n");
    assert!(log("some").ends_with("REGION\nLANG\n") && !log("some").contains("OTHER_KEY"));
    assert_eq!(log("asks"), "SIGNER\nLANG\n");
    assert_eq!(log("script"), "north undefined undefined\n");
    server.post("/notifiers/pager/test", json!({}));
    let paged = eventually("the pager runs", || {
        fs::read_to_string(server.path("paged"))
            .ok()
            .filter(|it| !it.is_empty())
    });
    assert_eq!(paged, "of another notifier, .\n");
}

/// Only root can change user, so for anyone else the refusal is the right outcome.
#[test]
fn another_user_starts_from_a_clean_environment() {
    let jobs = format!(
        r#"
        notifiers.hook = {{ webhook = "http://127.0.0.1:1/", secret = "${{SIGNER}}" }}
        [jobs]
        clean = {{ command = ["env"], user = "nobody", cwd = "/" }}
        all = {{ command = '{SHOW_NAMES}', user = "nobody", cwd = "/", inherit_env = true }}
        "#
    );
    let server = server_with(folder_with(&jobs), &NAMES);
    if !geteuid().is_root() {
        server
            .carry_out("clean")
            .is("failed", "its server or worker must run as root");
        return;
    }
    let log = server.carry_out("clean").succeeds().log;
    let names = log.lines().filter_map(|line| Some(line.split_once('=')?.0));
    let names: Vec<_> = names
        .filter(|name| !name.starts_with("TOCSIN_") && *name != "TZ")
        .collect();
    assert_eq!(names, ["HOME", "LANG", "LOGNAME", "PATH", "SHELL", "USER"]);
    assert_eq!(
        server.carry_out("all").succeeds().log,
        "OTHER_KEY\nREGION\nPAGER_TOKEN\nLANG\n"
    );
}

#[test]
fn only_an_administrator_reads_a_crontabs_password() {
    let folder = folder_with("");
    fs::write(
        folder.path().join("crontab"),
        "DB_PASSWORD=hunter2\n@yearly true\n",
    )
    .unwrap();
    let mut serve = command(&[
        "serve",
        "crontab",
        "--listen",
        "127.0.0.1:0",
        "--db",
        "tocsin.db",
    ]);
    serve.current_dir(&folder).env("TOCSIN_TOKEN", TOKEN);
    let server = Server::attach(Running::start(&mut serve), folder);
    assert_eq!(
        server.get("/jobs")["items"][0]["env"]["DB_PASSWORD"],
        "hunter2"
    );
    let seen: Value =
        serde_json::from_str(&Reader::with_role(&server, "viewer").get("/jobs")).unwrap();
    let mut masked = server.get("/jobs")["items"][0]["env"].clone();
    masked["DB_PASSWORD"] = "***".into();
    assert_eq!(masked["PATH"], "/usr/bin:/bin");
    assert_eq!(seen["items"][0]["env"], masked);
}

#[test]
fn a_definition_with_hidden_secrets_is_refused() {
    let server = Server::start("");
    let env = json!({ "DB_PASSWORD": "long-enough", "API_KEY": "Bearer ${KEY}" });
    server.post(
        "/jobs",
        json!({ "name": "job", "command": "tool -xlong-enough", "env": env }),
    );
    let mut seen: Value =
        serde_json::from_str(&Reader::with_role(&server, "viewer").get("/jobs/job")).unwrap();
    assert_eq!(seen["command"], "tool -x***");
    assert_eq!(
        seen["env"],
        json!({ "DB_PASSWORD": "***", "API_KEY": "Bearer ${KEY}" })
    );
    let refused_at = |path: &str, job: &Value| {
        let (status, text) = server.send(Method::PUT, path, Some(job.clone()));
        assert_eq!(status, 422, "{text}");
        serde_json::from_str::<Value>(&text).unwrap()["errors"][0]["pointer"].clone()
    };
    seen.as_object_mut().unwrap().remove("name");
    assert_eq!(refused_at("/jobs/copy", &seen), "/env/DB_PASSWORD");
    seen["env"] = env;
    assert_eq!(refused_at("/jobs/job", &seen), "/command");
}

#[test]
fn the_log_of_a_refused_jobs_file_quotes_no_secret() {
    let server = Server::start("jobs.job.command = 'true'");
    for (count, line) in (1..).zip([
        "env.DB_PASSWORD = \"hunter2",
        "env.DB_PASSWORD = hunter2",
        "env = 'DB_PASSWORD=hunter2'",
        "env.KEY = \"\"\"\nhunter2 ${\"\"\"",
        "timeout = 'postgres://app:hunter2@db'",
    ]) {
        let jobs = format!("[jobs.job]\ncommand = 'true'\n{line}\n");
        fs::write(server.path("jobs.toml"), &jobs).unwrap();
        let refusals = || {
            server
                .process
                .stderr()
                .matches("the jobs file was refused")
                .count()
        };
        eventually("the file is refused", || {
            (refusals() >= count).then_some(())
        });
        let first_start = finish(&mut serve_command(&folder_with(&jobs)))
            .exits(2)
            .says("jobs.toml:");
        assert!(
            !first_start.stderr.contains("hunter2"),
            "{}",
            first_start.stderr
        );
    }
    let (stopped, _) = server.stop(Signal::TERM);
    assert!(
        stopped.stderr.contains("jobs.toml:3:") && !stopped.stderr.contains("hunter2"),
        "{}",
        stopped.stderr
    );
}

#[test]
fn while_postgresql_is_down_nobody_is_told_its_address() {
    let postgres = Postgres::start();
    let server = Server::start_in(folder_with("jobs.job.command = 'true'"), |serve| {
        serve.env("TOCSIN_DB", postgres.url());
    });
    let viewer = Reader::with_role(&server, "viewer");
    postgres.stop();
    // The first requests fail on connections that were open, and only later ones while connecting.
    for _ in 0..20 {
        for text in [
            viewer.sign_in().text().unwrap(),
            viewer.send(Method::GET, "/jobs").1,
            server.send(Method::POST, "/jobs/job/pause", None).1,
        ] {
            assert!(text.contains("log says why"), "{text}");
            assert!(
                !text.contains("postgres:") && !text.contains(&postgres.port().to_string()),
                "{text}"
            );
        }
    }
    server.process.shows("a request failed: cannot connect to");
}

#[test]
fn a_password_is_masked_as_its_program_gets_it() {
    let server = Server::start(
        r#"
        [jobs]
        escaped.command = 'DB_PASSWORD=abc\&Tail printenv DB_PASSWORD'
        default.command = 'API_TOKEN=${API_TOKEN:-Secret} printenv API_TOKEN'
        input = { command = ["sed", "s/.* //"], stdin = "password Secret\n" }
        list.command = ["sh", "-c", 'echo "${2#me:}"', "curl", "-u", "me:Secret"]
        "#,
    );
    let viewer = Reader::with_role(&server, "viewer");
    for job in ["escaped", "default", "input", "list"] {
        assert_eq!(server.carry_out(job).succeeds().log, "***\n", "{job}");
        let shown = viewer.get(&format!("/jobs/{job}"));
        assert!(
            !shown.contains("Secret") && !shown.contains("Tail"),
            "{shown}"
        );
    }
}

#[test]
fn a_job_that_prints_a_notifiers_env_file_shows_none_of_its_secrets() {
    let site = Site::start(|_, _| answer(200, "", ""));
    let folder = folder_with(
        r#"
        notify = ["chat"]
        notifiers.chat = { webhook = "${CHAT}", secret = "${SIGNER}", env_file = "chat.env" }
        notifiers.gone = { command = "true", env_file = "missing.env" }
        jobs.shell.command = "cat chat.env; exit 1"
        jobs.script.javascript.source = "console.log(fs.read('chat.env').trim())"
        "#,
    );
    let variables = format!("CHAT={}/planted\nSIGNER=planted-key\nPORT=25\n", site.url);
    fs::write(folder.path().join("chat.env"), variables).unwrap();
    let server = server_with(folder, &[]);
    assert_eq!(
        server.carry_out("shell").log,
        "CHAT=***\nSIGNER=***\nPORT=25\n"
    );
    assert_eq!(
        server.carry_out("script").succeeds().log,
        "CHAT=***\nSIGNER=***\nPORT=25\n"
    );
    let alert = eventually("the alert arrives", || site.requests().pop()).body;
    assert!(
        alert.contains("CHAT=***") && !alert.contains("planted"),
        "{alert}"
    );
}
