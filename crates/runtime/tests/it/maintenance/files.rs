//! Maintenance that a jobs file defines, and files that change under maintenance.

use std::path::Path;

use jiff::tz::TimeZone;
use tocsin_config::{JobsFile, Source};
use tocsin_engine::MaintenanceRule::Defer;
use tocsin_runtime::Error;
use tocsin_store::Owner;

use super::{named, terms};
use crate::world::World;

const JOB: &str = "[jobs.job]\nschedule = '*/30 * * * *'\nnoop = true\ncatch_up = 'all'\n";
const WINDOW: &str = "[maintenance.backup]\nschedule = '0 12,15 * * *'\ntimezone = 'Europe/Paris'\nduration = '1h'\nall = true\n";

fn load_as(world: &mut World, owner: &Owner, text: &str) -> Result<(), Error> {
    let (texts, now) = (
        vec![Source::inline("jobs.toml", text)],
        world.simulation.now(),
    );
    let file = JobsFile::from_texts(texts, Path::new("/"), &TimeZone::UTC, now, false);
    let file = file.expect("a good file");
    (world.simulation).act(|pass| pass.load_file(owner, file).map(drop))
}

fn load(world: &mut World, text: &str) {
    load_as(world, &Owner::Servers, text).expect("it is loaded");
}

#[test]
fn windows_recur_in_their_zone_whether_or_not_a_server_is_up() {
    let histories = [false, true].map(|is_down| {
        let mut world = World::empty("10:15");
        load(&mut world, &format!("{JOB}{WINDOW}"));
        if is_down {
            world.down_until("15:10");
        }
        world.until("15:11").history()
    });
    let expected = [
        "10:30 succeeded",
        "11:00 maintenance x2",
        "12:00 succeeded",
        "12:30 succeeded",
        "13:00 succeeded",
        "13:30 succeeded",
        "14:00 maintenance x2",
        "15:00 succeeded",
    ];
    assert_eq!(histories, [expected; 2]);
}

#[test]
fn a_window_ends_on_request_or_when_it_leaves_its_file_and_a_reload_changes_nothing() {
    let mut world = World::empty("10:45");
    let text = format!("{JOB}{WINDOW}rule = 'defer'");
    load(&mut world, &text);
    world
        .until("11:10")
        .end_maintenance("backup")
        .until("11:20");
    load(&mut world, &text);
    assert_eq!(world.until("11:31").starts(), ["11:10", "11:30"]);
    load(world.until("14:20"), JOB);
    assert_eq!(
        world.until("14:31").starts()[5..],
        ["13:30", "14:20", "14:30"]
    );
}

#[test]
fn a_window_belongs_to_its_owner() {
    let mut world = World::empty("10:45");
    let program = Owner::File("shop".into());
    load_as(&mut world, &program, WINDOW).expect("it is loaded");
    load(&mut world, JOB);
    assert_eq!(world.until("11:10").history(), ["11:00 maintenance x1"]);
    let refusal = load_as(&mut world, &Owner::Servers, WINDOW).expect_err("a refusal");
    assert!(
        refusal
            .to_string()
            .starts_with("the maintenance `backup` belongs to"),
        "{refusal}"
    );
}

#[test]
fn a_job_stays_covered_through_a_rename_and_an_absence() {
    let mut world = World::empty("10:45");
    load(&mut world, JOB);
    world.maintain(terms(named("job"), Defer), "");
    let renamed = JOB.replace("jobs.job", "jobs.new");
    load(world.until("11:10"), &renamed);
    load(world.until("11:15"), "");
    load(world.until("11:16"), &renamed);
    world.until("11:40").end_maintenance("1").until("11:41");
    assert_eq!(world.starts(), ["11:40", "11:40"]);
}
