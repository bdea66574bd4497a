//! Which jobs are stranded among workers, and why.

use std::time::Duration;

use serde_json::{Value, json};
use tocsin_engine::{Action, Heartbeat, Http, Job, Runners, portable};
use tocsin_store::{Lack, NewNode, Store};

use crate::support::*;

on_both!(
    each_job_has_the_lack_that_its_workers_leave,
    a_server_with_slots_leaves_only_labels_to_workers,
    hundreds_of_missing_handlers_are_all_listed,
);

fn admit(store: &Store, lacks: Runners) {
    let mut node = NewNode::new("here");
    (node.lacks, node.lease) = (lacks, node.lease * 100);
    write(store, |db| db.admit(&node, at("09:00")));
}

fn add_jobs(store: &Store) {
    let request = |url| Action::Http(Http::new(url));
    let heartbeat = Action::Heartbeat(Heartbeat::new(Duration::ZERO));
    let jobs = [
        ("beat", heartbeat, None),
        ("db-a", request("http://localhost/"), Some("db")),
        ("db-b", request("http://localhost/"), Some("db")),
        ("noop", Action::Noop, None),
        ("off", Action::Noop, None),
        ("pay", Action::Handler("pay".into()), None),
        ("secret", request("http://localhost/?token=hunter2"), None),
        ("web", request("http://localhost/"), None),
    ];
    for (called, action, label) in jobs {
        let adjust = |job: &mut Job| {
            (job.action, job.enabled) = (action, called != "off");
            job.nodes.extend(texts(label));
            job.prepare_for_workers(&Value::Null);
        };
        add(store, called, &definition("", adjust));
    }
}

/// Replaces the workers with one of this release, which has `keys` in its grant and its registration.
fn only_worker(store: &Store, keys: Value) {
    let reads = Vec::from_iter(portable::features());
    let mut worker = json!({
        "name": "w", "role": "worker", "created_at": at("09:00"), "max_running": 1, "runs": ["http"], "reads": reads
    });
    (worker.as_object_mut().unwrap()).extend(keys.as_object().unwrap().clone());
    let token: tocsin_store::Token = serde_json::from_value(worker.clone()).unwrap();
    let (id, registration) = (
        "a".repeat(16).parse().unwrap(),
        serde_json::from_value(worker).unwrap(),
    );
    write(store, |db| {
        db.forget_workers()?;
        db.add_token(&token, "hash")?;
        db.register_worker("hash", &id, &registration, &token.grant, at("09:00"))
    });
}

/// Each stranded job with its lack. The groups, the jobs one by one and the late jobs must agree.
fn stranded(store: &Store, time: &str) -> String {
    let now = at(time);
    read(store, |db| {
        let (takers, mut grouped, mut single) = (db.takers(now)?, Vec::new(), Vec::new());
        for group in db.label_groups(&takers)? {
            let jobs = db.jobs_in(&group, &takers, 99)?;
            assert_eq!(jobs.len(), group.jobs);
            grouped.extend(
                jobs.into_iter()
                    .filter_map(|job| Some((job, group.lack.clone()?))),
            );
        }
        for it in db.jobs(&Default::default(), 99)? {
            let lack = db.stranded_by(&it.name, &it.definition.job, &it.state, now)?;
            single.extend(lack.map(|lack| (it.name, lack)));
        }
        grouped.sort();
        assert_eq!(grouped, single);
        assert_eq!(
            sorted(db.late_jobs(now, 99)?.1),
            texts(single.iter().map(|it| &it.0))
        );
        let words = single.into_iter().map(|(job, lack)| match lack {
            Lack::Needs(needs) => {
                let all = needs.labels.into_iter().chain(texts(needs.runners.names()));
                format!("{job}:{}", Vec::from_iter(all).join("+"))
            }
            lack => format!("{job}:{lack:?}"),
        });
        Ok(Vec::from_iter(words).join(" "))
    })
}

#[rustfmt::skip]
fn each_job_has_the_lack_that_its_workers_leave(store: &Store) {
    const ALL: &str = "db-a:db db-b:db noop:DefaultWorker pay:handler:pay secret:DefaultWorker web:DefaultWorker";
    add_jobs(store);
    admit(store, Runners::SLOTS);
    let cases = [
        (json!({ "labels": ["gpu"] }), ALL),
        (json!({ "default": true, "draining": true }), ALL),
        (json!({ "default": true }), "db-a:db db-b:db pay:handler:pay secret:Secret"),
        (json!({ "labels": ["db"], "handlers": ["pay"] }), "noop:DefaultWorker secret:DefaultWorker web:DefaultWorker"),
        (json!({ "default": true, "labels": ["db"], "handlers": ["pay"], "runs": [], "reads": null }),
            "db-a:db db-b:db noop:DefaultWorker secret:DefaultWorker web:DefaultWorker"),
        (json!({ "default": true, "labels": ["db"], "runs": ["command"] }),
            "db-a:db+http db-b:db+http pay:handler:pay secret:http web:http"),
        (json!({ "default": true, "labels": ["db"], "allow": ["*-a", "web"] }),
            "db-b:Permission noop:Permission pay:handler:pay secret:Secret"),
        (json!({ "default": true, "labels": ["db"], "reads": ["assignment"] }),
            "db-a:Features db-b:Features pay:handler:pay secret:Secret web:Features"),
    ];
    // Jobs of which something has been told are found in another way.
    for is_told in [false, true] {
        for (keys, expected) in &cases {
            only_worker(store, keys.clone());
            assert_eq!(stranded(store, "09:00"), *expected, "{keys} {is_told}");
            assert_eq!(stranded(store, "09:05"), ALL, "silent: {keys} {is_told}");
        }
        for job in ["beat", "db-a", "noop", "off", "secret"] {
            write(store, |db| db.set_stranded(&name(job), true));
        }
    }
}

fn a_server_with_slots_leaves_only_labels_to_workers(store: &Store) {
    add_jobs(store);
    admit(store, Runners::NONE);
    only_worker(
        store,
        json!({ "handlers": ["pay"], "runs": [], "reads": null }),
    );
    assert_eq!(stranded(store, "09:00"), "db-a:db db-b:db");
    write(store, |db| db.revoke_token("w"));
    assert_eq!(stranded(store, "09:00"), "db-a:db db-b:db pay:handler:pay");
}

fn hundreds_of_missing_handlers_are_all_listed(store: &Store) {
    admit(store, Runners::NONE);
    for called in (0..520).map(|number| format!("job-{number}")) {
        add(
            store,
            &called,
            &definition("", |job| job.action = Action::Handler(called.clone())),
        );
    }
    assert_eq!(read(store, |db| db.late_jobs(at("09:00"), 9)).0, 520);
}
