//! What servers record about labels, watched folders, jobs files and chores.

use tocsin_engine::{Action, Http, Runners, Watch};
use tocsin_store::{Lack, NewNode, NodeId, Store, Takers};

use crate::support::*;

on_both!(
    jobs_are_grouped_by_their_labels,
    a_job_is_stranded_while_no_server_has_its_runner,
    a_folder_is_watched_by_a_server_that_fits,
    a_files_versions_are_counted,
    a_refused_file_is_remembered_while_its_server_lives,
    a_chore_is_done_once_in_its_time,
);

fn admit(store: &Store, labels: &[&str]) -> NodeId {
    let mut new_node = NewNode::new("here");
    new_node.labels.extend(texts(labels));
    new_node.lease *= 100;
    write(store, |db| db.admit(&new_node, at("09:00"))).id
}

fn jobs_are_grouped_by_their_labels(store: &Store) {
    for called in ["a", "b", "c"] {
        add(
            store,
            called,
            &definition("", |job| job.nodes.extend(texts(["gpu"]))),
        );
    }
    add(store, "anywhere", &manual());
    write(store, |db| db.set_stranded(&name("b"), true));
    let groups = read(store, |db| db.label_groups(&Takers::default()));
    let found: Vec<_> = groups.iter().map(|it| (it.is_told, it.jobs)).collect();
    assert_eq!(found, [(false, 2), (true, 1)]);
    assert_eq!(
        texts(read(store, |db| db.jobs_in(
            &groups[0],
            &Takers::default(),
            9
        ))),
        ["a", "c"]
    );
    let lack = || {
        let takers = read(store, |db| db.takers(at("09:00")));
        read(store, |db| db.label_groups(&takers)).remove(0).lack
    };
    assert!(lack().is_some());
    admit(store, &["gpu"]);
    assert_eq!(lack(), None);
}

fn a_job_is_stranded_while_no_server_has_its_runner(store: &Store) {
    for (called, labels, enabled) in [
        ("plain", &[][..], true),
        ("gpu", &["gpu"], true),
        ("off", &[], false),
    ] {
        let request = definition("", |job| {
            job.action = Action::Http(Http::new("http://localhost/"));
            job.nodes.extend(texts(labels));
            job.enabled = enabled;
        });
        add(store, called, &request);
    }
    add(store, "anywhere", &manual());
    let mut program = NewNode::new("program");
    program.labels.insert("gpu".into());
    program.lacks = Runners::HTTP | Runners::COMMANDS;
    program.lease *= 100;
    write(store, |db| db.admit(&program, at("09:00")));
    // Each job in a group: whether it is stranded, and whether that has been told.
    let standing = || {
        sorted(read(store, |db| {
            let (takers, mut found) = (db.takers(at("09:00"))?, Vec::new());
            for group in db.label_groups(&takers)? {
                for job in db.jobs_in(&group, &takers, 9)? {
                    let stored = db.job(&job)?.expect("a job");
                    let lack =
                        db.stranded_by(&job, &stored.definition.job, &stored.state, at("09:00"))?;
                    assert_eq!(lack, group.lack);
                    let runners = match lack {
                        Some(Lack::Needs(needs)) => needs.runners.names(),
                        _ => Vec::new(),
                    };
                    found.push(format!("{job} {runners:?} {}", group.is_told));
                }
            }
            Ok(found)
        }))
    };
    let late = || sorted(read(store, |db| db.late_jobs(at("09:00"), 9)).1);
    assert_eq!(
        standing(),
        [r#"gpu ["http"] false"#, r#"plain ["http"] false"#]
    );
    assert_eq!(late(), ["gpu", "plain"]);
    write(store, |db| db.set_stranded(&name("plain"), true));
    assert_eq!(
        standing(),
        [r#"gpu ["http"] false"#, r#"plain ["http"] true"#]
    );

    admit(store, &[]);
    let gpu = match store.is_shared() {
        // One server has the label, and the other the runner.
        true => r#"gpu ["http"] false"#,
        // The new server has replaced the first, so only the label is missing.
        false => "gpu [] false",
    };
    assert_eq!(standing(), [gpu, "plain [] true"]);
    assert_eq!(late(), ["gpu"]);
}

fn a_folder_is_watched_by_a_server_that_fits(store: &Store) {
    let watching = definition("on new file arrives", |job| {
        job.nodes.insert("nas".into());
        job.watch = Some(Watch {
            base: std::ffi::OsString::from("/in").into(),
            glob: "*".into(),
            settle: Watch::SETTLE,
        });
    });
    add(store, "job", &watching);
    for (labels, fits) in [(&[][..], false), (&["nas"], true)] {
        let node = admit(store, labels);
        write(store, |db| db.claim_watches(node));
        assert_eq!(read(store, |db| db.is_watched_by(&name("job"), node)), fits);
        let (claims, nodes) = read(store, |db| Ok((db.watch_claims()?, db.nodes()?)));
        assert_eq!(
            claims[0].holder(&nodes).map(|it| it.id),
            fits.then_some(node)
        );
    }
}

fn a_files_versions_are_counted(store: &Store) {
    for digest in ["first", "second", "second", "third", "first"] {
        write(store, |db| db.set_version("jobs.toml", digest));
    }
    let since = |digest| read(store, |db| db.versions_since("jobs.toml", digest));
    assert_eq!(
        ["first", "second", "new"].map(since),
        [Some(0), Some(2), None]
    );
}

fn a_refused_file_is_remembered_while_its_server_lives(store: &Store) {
    admit(store, &[]);
    for (node, time) in [("here", "09:00"), ("here", "09:01"), ("gone", "09:02")] {
        write(store, |db| db.refuse_file(node, at(time)));
    }
    let refused = || read(store, |db| db.refused_files());
    assert_eq!(refused(), [("here".to_owned(), at("09:00"))].into());
    write(store, |db| db.accept_file("here"));
    assert!(refused().is_empty());
}

fn a_chore_is_done_once_in_its_time(store: &Store) {
    let takes = |(since, now)| write(store, |db| db.take_turn("chore", at(since), at(now)));
    let turns = [("08:00", "09:00"), ("08:30", "09:30"), ("09:01", "10:01")];
    assert_eq!(turns.map(takes), [true, false, true]);
}

/// Only on PostgreSQL does a lease run out.
#[test]
fn a_lost_server_is_remembered_until_it_is_forgotten() {
    let database = tocsin_testing::Database::fresh();
    let store = &open(&database);
    admit(store, &[]);
    database.sql("UPDATE nodes SET lease_until = 1");
    let connection = store.lease_connection(std::time::Duration::from_secs(60));
    connection.unwrap().reap().unwrap();
    let losses = || read(store, |db| db.losses());
    let lost = losses();
    assert_eq!((lost[0].name.as_str(), lost[0].is_told), ("here", false));
    write(store, |db| db.mark_losses_told(&lost));
    assert!(losses()[0].is_told);
    write(store, |db| db.forget_loss(&lost[0]));
    assert!(losses().is_empty());
}
