//! Real folders, scanned at times that the test makes up.

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::os::unix::net::UnixListener;
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use tempfile::TempDir;
use tocsin_engine::Pattern;
use tocsin_worker::watch::{Absences, Departure, Scan, Settling};

const NONE: [&str; 0] = [];

struct Folder {
    root: TempDir,
    glob: &'static str,
    files: Settling,
    start: Instant,
}

impl Folder {
    /// Files settle in ten seconds.
    fn new(glob: &'static str, files: &[&str]) -> Self {
        let folder = Self {
            root: TempDir::with_prefix("a[*").expect("a folder"),
            glob,
            files: Settling::new(Duration::from_secs(10)),
            start: Instant::now(),
        };
        files.iter().for_each(|name| folder.write(name, ""));
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    fn write(&self, name: &str, text: &str) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().expect("a parent")).expect("a folder");
        fs::write(path, text).expect("a file");
    }

    fn at(&self, second: u64) -> Instant {
        self.start + Duration::from_secs(second)
    }

    fn pattern(&self) -> Pattern {
        Pattern::parse(self.root.path(), self.glob).expect("a glob")
    }

    fn scan(&self) -> Scan {
        Scan::of(&self.pattern())
    }

    /// What a scan at `second` finds to have left or settled.
    fn look(&mut self, second: u64) -> Vec<String> {
        let (scan, now) = (self.scan(), self.at(second));
        let root = self.pattern().folder;
        let left = self
            .files
            .observe(&scan, now..now, &mut Absences::new(&scan, &root));
        let left = left.into_iter().map(|(path, departure)| match departure {
            Departure::Unsettled => ("vanished", path),
            Departure::Gone => ("left", path),
            Departure::Away => ("away", path),
        });
        let settled = self
            .files
            .settled()
            .into_iter()
            .map(|it| ("settled", it.path));
        let name = |path: &std::path::Path| {
            path.strip_prefix(&self.root)
                .expect("inside")
                .display()
                .to_string()
        };
        let mut news: Vec<_> = left
            .chain(settled)
            .map(|(what, path)| format!("{what} {}", name(&path)))
            .collect();
        news.sort();
        news
    }

    fn hand_over(&mut self, name: &str) {
        self.files.hand_over(&self.path(name));
    }
}

#[test]
fn globs_match_regular_files_as_a_shell_would() {
    let files = [
        "a.edi",
        ".b.edi",
        "c.txt",
        "x/d.edi",
        "x/y/e.edi",
        ".z/f.edi",
        "g.edi/h",
    ];
    let mut folder = Folder::new("", &files);
    symlink("..", folder.path("x/up")).unwrap();
    symlink("loop.edi", folder.path("loop.edi")).unwrap();
    symlink("nowhere", folder.path("dangling.edi")).unwrap();
    symlink("a.edi", folder.path("link.txt")).unwrap();
    UnixListener::bind(folder.path("socket.edi")).unwrap();
    for (glob, expected) in [
        ("*.edi", "a.edi"),
        (".*", ".b.edi"),
        ("[a-c].{edi,txt}", "a.edi c.txt"),
        ("*.txt", "c.txt link.txt"),
        ("*/?.edi", "x/d.edi"),
        ("*/y/e.edi", "x/y/e.edi"),
        (".z/f.edi", ".z/f.edi"),
        ("**/*.edi", "a.edi x/d.edi x/y/e.edi"),
        ("**/**/e.edi", "x/y/e.edi"),
        ("x/**", "x/d.edi x/y/e.edi"),
    ] {
        folder.glob = glob;
        let scan = folder.scan();
        assert_eq!(scan.fault(), None, "{glob}");
        let pattern = folder.pattern();
        for path in files.map(|name| folder.path(name)) {
            assert_eq!(
                pattern.matches(&path),
                scan.files.contains_key(&path),
                "{glob} {path:?}"
            );
        }
        let mut found: Vec<_> = scan.files.into_keys().collect();
        found.sort();
        assert_eq!(
            found,
            expected
                .split(' ')
                .map(|name| folder.path(name))
                .collect::<Vec<_>>(),
            "{glob}"
        );
    }
}

#[test]
fn a_file_settles_by_staying_the_same_whatever_its_time_says() {
    let day = Duration::from_hours(24);
    for modified in [SystemTime::now() - day, SystemTime::now() + day] {
        let mut folder = Folder::new("*", &[]);
        for (second, text) in [(0, "a"), (10, "ab")] {
            folder.write("a", text);
            File::open(folder.path("a"))
                .unwrap()
                .set_modified(modified)
                .unwrap();
            assert_eq!(folder.look(second), NONE);
        }
        assert_eq!(folder.look(19), NONE);
        assert_eq!(folder.look(20), ["settled a"]);
    }
}

#[test]
fn a_rewrite_that_keeps_size_and_time_starts_the_settling_again() {
    let mut folder = Folder::new("*", &["a"]);
    folder.look(0);
    let path = folder.path("a");
    let (first, modified) = (
        folder.scan().files[&path].stamp,
        fs::metadata(&path).unwrap().modified().unwrap(),
    );
    // The time of a change moves only with the file system's tick.
    while folder.scan().files[&path].stamp == first {
        folder.write("a", "");
        File::open(&path).unwrap().set_modified(modified).unwrap();
    }
    assert_eq!(folder.look(9), NONE);
    assert_eq!(folder.look(18), NONE);
    assert_eq!(folder.look(19), ["settled a"]);
}

#[test]
fn a_file_is_handed_over_again_only_after_a_change() {
    let mut folder = Folder::new("*", &["a"]);
    folder.look(0);
    folder.hand_over("a");
    assert_eq!(folder.look(100), NONE);
    folder.write("a", "again");
    assert_eq!(folder.look(101), NONE);
    assert_eq!(folder.look(111), ["settled a"]);
    folder.hand_over("a");
    fs::remove_file(folder.path("a")).unwrap();
    assert_eq!(folder.look(112), ["left a"]);
}

#[test]
fn a_file_that_goes_early_has_vanished_unless_it_was_renamed() {
    let mut folder = Folder::new("**/*.edi", &["a.edi", "b.edi", "c.edi", "sub/d.edi"]);
    folder.look(0);
    fs::rename(folder.path("a.edi"), folder.path("sub/a.edi")).unwrap();
    fs::rename(folder.path("b.edi"), folder.path("b.done")).unwrap();
    fs::remove_file(folder.path("c.edi")).unwrap();
    assert_eq!(
        folder.look(1),
        ["left a.edi", "left b.edi", "vanished c.edi"]
    );
    fs::remove_dir_all(folder.path("sub")).unwrap();
    assert_eq!(folder.look(2), ["vanished sub/a.edi", "vanished sub/d.edi"]);
}

#[test]
fn a_folder_that_is_missing_or_unmounted_forgets_nothing() {
    let mut folder = Folder::new("in/*", &["in/a"]);
    folder.look(0);
    folder.hand_over("in/a");
    fs::rename(folder.path("in"), folder.path("away")).unwrap();
    assert!(folder.scan().fault().unwrap().contains("No such file"));
    assert_eq!(folder.look(20), NONE);
    fs::create_dir(folder.path("in")).unwrap();
    assert_eq!(folder.look(40), NONE);
    fs::rename(folder.path("away"), folder.path("in")).unwrap();
    assert_eq!(folder.look(60), NONE);
    assert_eq!(folder.look(80), NONE);
}

#[test]
fn only_a_file_whose_past_is_unknown_is_in_doubt() {
    let mut folder = Folder::new("*", &["old"]);
    folder.look(0);
    assert_eq!(folder.files.doubt_about(folder.at(0)), Some(folder.at(10)));
    folder.write("new", "");
    assert_eq!(folder.look(10), ["settled old"]);
    assert_eq!(folder.files.doubt_about(folder.at(10)), None);
    assert_eq!(folder.files.doubt_about(folder.at(15)), Some(folder.at(20)));
}

#[test]
fn a_folder_that_is_made_anew_is_a_fault_for_a_minute_and_then_leaves_memory() {
    let mut folder = Folder::new("in/*", &["in/a"]);
    folder.look(0);
    folder.hand_over("in/a");
    fs::rename(folder.path("in"), folder.path("away")).unwrap();
    fs::create_dir(folder.path("in")).unwrap();
    assert_eq!(folder.look(1), NONE);
    assert!(
        folder
            .files
            .fault()
            .unwrap()
            .contains("has none of its files")
    );
    assert_eq!(folder.look(61), ["away in/a"]);
    assert_eq!(folder.files.fault(), None);
    assert_eq!(folder.look(200), NONE);
}

#[test]
fn a_folder_that_is_made_anew_with_some_of_its_files_is_no_fault() {
    let mut folder = Folder::new("in/*", &["in/a", "in/b"]);
    folder.look(0);
    folder.hand_over("in/a");
    folder.hand_over("in/b");
    fs::rename(folder.path("in"), folder.path("away")).unwrap();
    fs::create_dir(folder.path("in")).unwrap();
    fs::rename(folder.path("away/a"), folder.path("in/a")).unwrap();
    for second in [1, 2] {
        assert_eq!(folder.look(second), NONE);
        assert_eq!(folder.files.fault(), None);
    }
}

#[test]
fn a_file_whose_attributes_change_before_it_goes_has_not_vanished() {
    let mut folder = Folder::new("*", &["a"]);
    folder.look(0);
    folder.hand_over("a");
    fs::hard_link(folder.path("a"), folder.path(".kept")).unwrap();
    folder.look(1);
    fs::remove_file(folder.path("a")).unwrap();
    fs::remove_file(folder.path(".kept")).unwrap();
    assert_eq!(folder.look(2), ["left a"]);
}

#[test]
fn a_folder_that_returns_during_a_scan_is_not_taken_for_its_stand_in() {
    let mut folder = Folder::new("in/*.csv", &["in/a.csv"]);
    let rename = |folder: &Folder, from, to| {
        fs::rename(folder.path(from), folder.path(to)).expect("a rename");
    };
    folder.look(0);
    assert_eq!(folder.look(10), ["settled in/a.csv"]);
    folder.hand_over("in/a.csv");
    rename(&folder, "in", "share");
    folder.write("in/stray.csv", "");
    folder.look(11);
    assert!(folder.files.fault().is_some());

    let (scan, root, now) = (folder.scan(), folder.path("in"), folder.at(21));
    rename(&folder, "in", "stand-in");
    rename(&folder, "share", "in");
    (folder.files).observe(&scan, now..now, &mut Absences::new(&scan, &root));
    assert!(folder.files.settled().is_empty());
    assert!(folder.files.fault().is_some());

    assert_eq!(folder.look(22), NONE);
    assert_eq!(folder.files.fault(), None);
}

#[test]
fn a_file_of_a_missing_folder_has_not_left_when_one_in_its_place_does() {
    let mut folder = Folder::new("in/*", &["in/a", "in/b"]);
    folder.look(0);
    assert_eq!(folder.look(10), ["settled in/a", "settled in/b"]);
    folder.hand_over("in/a");
    folder.hand_over("in/b");

    fs::rename(folder.path("in"), folder.path("share")).unwrap();
    folder.write("in/b", "another");
    assert_eq!(folder.look(11), NONE);
    fs::remove_file(folder.path("in/b")).unwrap();
    assert_eq!(folder.look(12), ["away in/b"]);
}
