//! `tocsin convert`.

use serde_json::json;

use crate::support::tocsin;

#[test]
fn each_expression_has_a_line() {
    let done = tocsin(&["convert", "at 06:00,18:30", "--to", "crontab"]).exits(0);
    assert_eq!(
        (&*done.stdout, &*done.stderr),
        ("0 6 * * *\n30 18 * * *\n", "")
    );
}

#[test]
fn a_refusal_has_status_1_and_a_reason() {
    let args = ["convert", "0 0 L * *", "--to", "crontab", "--json"];
    let refused = tocsin(&args[..4]).exits(1).says("its days in February");
    assert_eq!(refused.stdout, "");
    let report = tocsin(&args).exits(1).json();
    assert_eq!(
        (&report["ok"], &report["expressions"]),
        (&json!(false), &json!([]))
    );
    assert_eq!(report["diagnostics"][0]["severity"], "error");
    tocsin(&["convert", "61 * * * *", "--to", "cleo"]).exits(2);
    tocsin(&["convert", "@daily", "--to", "latin"]).exits(2);
}

#[test]
fn a_zone_is_written_or_is_a_warning() {
    let to = |dialect| {
        tocsin(&[
            "convert",
            "30 2 * * *",
            "--tz",
            "Europe/Berlin",
            "--to",
            dialect,
        ])
        .exits(0)
    };
    to("systemd")
        .prints("*-*-* 02:30:00 Europe/Berlin\n")
        .says("dst_gap = \"shift\"");
    to("quartz")
        .prints("0 30 2 * * ?\n")
        .says("--tz Europe/Berlin");
}
