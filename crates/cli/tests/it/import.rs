//! `tocsin import`. 2 March 2026 is a Monday.

mod cassiopeia;
mod cleo;
mod oddjob;
mod systemd;

use std::fs;

use serde_json::Value;

use crate::jobs_file::beside;
use crate::support::{Finished, as_saved, command, finish};

/// Runs `tocsin import ARGS` beside these files, and requires that any TOML it prints is valid.
fn import_files(files: &[(&str, &[u8])], args: &[&str]) -> Finished {
    let folder = tempfile::tempdir().expect("a temporary folder");
    for (name, content) in files {
        fs::write(folder.path().join(name), content).expect("a written file");
    }
    let names = files.iter().map(|(name, _)| name);
    let done = finish(
        command(&["import"])
            .args(args)
            .args(names)
            .current_dir(&folder),
    );
    if !args.contains(&"--json") {
        beside(&done.stdout, &["check", "--jobs", "jobs.toml"]).exits(0);
    }
    done
}

fn import(content: &str, args: &[&str]) -> Finished {
    import_files(&[("old", content.as_bytes())], args)
}

/// Simulates what was imported. Each record is its scheduled time, then its attempts' starts, in
/// UTC. In `flags`, `@` stands for March 2026.
fn story(imported: &Finished, flags: &str) -> Vec<String> {
    let flags = format!(
        "simulate jobs.toml --json {}",
        flags.replace('@', "2026-03-")
    );
    let args: Vec<_> = flags.split_whitespace().collect();
    let runs = beside(&imported.stdout, &args).exits(0).json();
    let time = |at: &Value| at.as_str().expect("a time")[8..16].to_owned();
    let line = |run: &Value| {
        let attempts = run["attempts"].as_array().expect("a list").iter();
        let starts: Vec<_> = attempts
            .map(|attempt| time(&attempt["started_at"]))
            .collect();
        format!("{}: {}", time(&run["scheduled_at"]), starts.join(" "))
    };
    runs.as_array().expect("a list").iter().map(line).collect()
}

const SAMPLES: [(&str, &str); 3] = [
    (
        "cassiopeia",
        "{\n  name: 'é',\n  schedule: { mode: 'every', value: '5m' },\n}\n",
    ),
    (
        "oddjob",
        "<ojschedule name='é a'>\n<schedule><time on='10:00'/></schedule>\n<job><exec>\nrun é\n</exec></job></ojschedule>\n",
    ),
    (
        "cleo",
        "{\"resources\": [\n{\"alias\": \"é a\", \"commands\": [\"PUT é\"], \"schedule\": \"on Mo @10:00\"}\n]}\n",
    ),
];

#[test]
fn a_file_gives_the_same_jobs_however_it_was_saved() {
    for (format, text) in SAMPLES {
        let jobs = as_saved(text).map(|saved| {
            let printed = import_files(&[("old", &saved)], &[format])
                .exits(0)
                .prints("é")
                .stdout;
            let lines = printed.lines().filter(|line| !line.starts_with("cwd"));
            lines.map(String::from).collect::<Vec<_>>()
        });
        assert!(jobs.iter().all(|each| *each == jobs[0]), "{jobs:#?}");
    }
}

#[test]
fn a_malformed_or_missing_file_gives_no_jobs_at_all() {
    for (format, text) in SAMPLES {
        for bad in ["", "[1]", "<oddjob/>", &text[..text.len() - 4]] {
            let files = [("good", text.as_bytes()), ("bad", bad.as_bytes())];
            assert_eq!(
                import_files(&files, &[format]).exits(2).says("bad:").stdout,
                ""
            );
        }
        import(text, &[format, "absent"])
            .exits(2)
            .says("cannot read `absent`");
        import(text, &[format, "--command", " "])
            .exits(2)
            .says("found nothing");
        import(text, &[format, "--tz", "Mars"]).exits(2);
    }
}
