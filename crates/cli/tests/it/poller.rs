//! `examples/poller`, against a feed that drops connections and a local broker.

use std::fs;

use serde_json::{Value, json};

use crate::server::folder_with;
use crate::site::{Site, answer, server_with};

const JOBS: &str = include_str!("../../../../examples/poller/jobs.toml");
const SCRIPT: &str = include_str!("../../../../examples/poller/poll.js");

fn reading(sensor: u32, time: &str, pm10: &str) -> Value {
    json!({
        "sensor": { "id": sensor },
        "timestamp": format!("2026-03-02 {time}"),
        "location": { "latitude": "46.05", "longitude": "14.51" },
        "sensordatavalues": [{ "value_type": "P1", "value": pm10 }, { "value_type": "other", "value": "1" }],
    })
}

#[test]
fn the_example_outlasts_a_feed_that_drops_connections() {
    let readings = json!([
        reading(7, "09:02:00", "12.5"),
        reading(7, "09:00:00", "3"),
        reading(8, "09:00:00", "unavailable")
    ]);
    let feed = Site::start(move |_, before| {
        let whole = answer(200, "", &readings.to_string())?;
        Some(whole[..[0, whole.len() - 9, whole.len()][before % 3]].into())
    });
    let broker = Site::start(|_, _| answer(204, "", ""));
    // Only the pace differs from the example's.
    let pace = [
        ("\"every 5m\"", "\"every 1s\""),
        ("\"20s\"", "\"100ms\""),
        ("\"15s\"", "\"10ms\""),
    ];
    let jobs = pace.iter().fold(JOBS.to_owned(), |jobs, (slow, quick)| {
        assert!(jobs.contains(slow), "{slow}");
        jobs.replace(slow, quick)
    });
    let folder = folder_with(&jobs);
    fs::write(folder.path().join("poll.js"), SCRIPT).unwrap();
    let server = server_with(
        folder,
        &[
            ("FEED_URL", &feed.url),
            ("BROKER_URL", &format!("{}/", broker.url)),
        ],
    );

    let polls = crate::process::eventually("two polls have succeeded", || {
        let mut runs = server.runs("air-quality");
        runs.retain(|run| run["state"] == "succeeded");
        (runs.len() >= 2).then_some(runs)
    });
    for (poll, upsert) in polls.iter().zip(broker.requests()) {
        let outcomes: Vec<_> = poll["attempts"]
            .as_array()
            .unwrap()
            .iter()
            .map(|attempt| &attempt["outcome"])
            .collect();
        assert_eq!(outcomes, ["failed", "failed", "succeeded"]);
        assert_eq!(
            (&*upsert.method, &*upsert.target),
            ("POST", "/ngsi-ld/v1/entityOperations/upsert?options=update")
        );
        let expected = json!([{
            "id": "urn:ngsi-ld:AirQualityObserved:7",
            "type": "AirQualityObserved",
            "location": { "type": "GeoProperty", "value": { "type": "Point", "coordinates": [14.51, 46.05] } },
            "pm10": { "type": "Property", "value": 12.5, "observedAt": "2026-03-02T09:02:00Z" },
        }]);
        assert_eq!(
            serde_json::from_str::<Value>(&upsert.body).unwrap(),
            expected
        );
    }
    assert!(broker.requests().len() >= 2);
}
