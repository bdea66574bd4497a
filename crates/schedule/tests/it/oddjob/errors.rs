//! Refusals, and the limits on what is read.

use tocsin_schedule::ErrorKind::{
    self, Ambiguous, Conflict, Limit, OutOfRange, Syntax, UnknownZone, Unsupported,
};
use tocsin_schedule::{Parser, Schedule, oddjob};

use super::{assert_gives, nest};

/// Checks the kind, the text underlined, and a part of the message or its help.
#[track_caller]
fn assert_refused(text: &str, kind: ErrorKind, underlined: &str, says: &str) {
    let error = text.parse::<Schedule>().unwrap_err();
    let said = format!("{error}; {}", error.help().unwrap_or_default());
    assert_eq!(
        (error.kind(), &text[error.span()]),
        (kind, underlined),
        "{said}"
    );
    assert!(said.contains(says), "{said}");
}

#[test]
fn slips_get_the_nearest_name() {
    for (text, kind, underlined, says) in [
        (
            "<schedules:dayly/>",
            Syntax,
            "<schedules:dayly/>",
            "did you mean `daily`?",
        ),
        (
            "<schedules:daily form='9:00'/>",
            Syntax,
            "form",
            "did you mean `from`?",
        ),
        (
            "<schedules:weekly on='Munday'/>",
            Syntax,
            "Munday",
            "did you mean `Monday`?",
        ),
        (
            "<daily><refinment/></daily>",
            Syntax,
            "<refinment/>",
            "did you mean `refinement`?",
        ),
    ] {
        assert_refused(text, kind, underlined, says);
    }
}

#[test]
fn values_are_checked() {
    for (tag, value, kind) in [
        ("daily at", "24:01", OutOfRange),
        ("daily at", "9:60", OutOfRange),
        ("daily at", "9am", Syntax),
        ("daily at", "９:00", Syntax),
        ("interval interval", "00:00", OutOfRange),
        ("interval interval", "15", Syntax),
        ("weekly on", "0", OutOfRange),
        ("monthly onDay", "32", OutOfRange),
        ("monthly inWeek", "0", OutOfRange),
        ("yearly inMonth", "13", OutOfRange),
        ("yearly onDate", "25-12", OutOfRange),
        ("date on", "2026-02-30", OutOfRange),
        ("date on", "01-02-26", Syntax),
        ("count count", "99999999999999999999", OutOfRange),
    ] {
        assert_refused(
            &format!("<schedules:{tag}='{value}'/>"),
            kind,
            value,
            "expected",
        );
    }
}

#[test]
fn structure_is_checked() {
    for (text, kind, underlined, says) in [
        (
            "<daily at='9:00' to='10:00'/>",
            Conflict,
            "to",
            "sets both ends",
        ),
        ("<daily at='9:00' at='10:00'/>", Conflict, "at", "twice"),
        (
            "<weekly><daily/><daily /></weekly>",
            Conflict,
            "<daily />",
            "`<list>`",
        ),
        ("<daily>9:00</daily>", Syntax, "<daily>", "cannot hold text"),
        ("<last/>", Syntax, "<last/>", "needs a schedule"),
        ("<interval/>", Syntax, "<interval/>", "interval=\"00:15\""),
        (
            "<monthly onDayOfWeek='1'/>",
            Ambiguous,
            "<monthly onDayOfWeek='1'/>",
            "inWeek",
        ),
        (
            "<dayofweek><daily><time/></daily></dayofweek>",
            Ambiguous,
            "<time/>",
            "mixes",
        ),
    ] {
        assert_refused(text, kind, underlined, says);
    }
}

#[test]
fn malformed_xml_is_located() {
    for (text, kind, underlined, says) in [
        (
            "\n  <daily at=9:00/>",
            Syntax,
            "at=9:00/>",
            "name=\"value\"",
        ),
        (
            "<weekly><daily></weekly>",
            Syntax,
            "<daily>",
            "never closed",
        ),
        (
            "<weekly></weakly>",
            Syntax,
            "</weakly>",
            "expected `</weekly>`",
        ),
        ("<daily/> <daily/>", Syntax, "<daily/>", "nothing after"),
        ("<daily at='é&nbsp;'/>", Syntax, "&", "`&amp;`"),
        ("<daily", Syntax, "<daily", "never closed"),
    ] {
        assert_refused(text, kind, underlined, says);
    }
}

#[test]
fn declarations_comments_and_line_ends_change_nothing() {
    let text = "\r\n <?xml version='1.0'?>\r\n<!-- a -->\r\n<s:daily xmlns:s='urn:x' at='&#57;:00'>\r\n</s:daily>\r\n";
    assert_gives(text, "2026-01-05 00:00", &["2026-01-05 09:00"]);
}

#[test]
fn at_once_is_only_for_retries() {
    for text in ["<schedules:now/>", "<schedules:count count='3'/>"] {
        assert_refused(text, Unsupported, text, "retry schedule");
        assert!(Parser::new().parse_retry(text).is_ok());
    }
    assert_refused(
        &nest(&["daily", "now"]),
        Unsupported,
        "<schedules:now/>",
        "retry schedule",
    );
}

#[test]
fn an_unknown_zone_is_not_gmt() {
    let text = "<ojschedule timeZone='Europe/Londn'><schedule><time/></schedule></ojschedule>";
    assert_refused(text, UnknownZone, "Europe/Londn", "Europe/London");
}

fn with_variables(variables: &str, schedule: &str) -> String {
    format!(
        "<oddjob><variables id='v'>{variables}</variables><timer><schedule>{schedule}</schedule></timer></oddjob>"
    )
}

#[test]
fn references_must_be_defined() {
    assert_refused("<daily at='${start}'/>", Syntax, "${start}", "not defined");
    let text = with_variables(
        "<start><value value='9:00'/></start>",
        "<daily at='${v.strat}'/>",
    );
    assert_refused(&text, Syntax, "${v.strat}", "did you mean `v.start`?");
}

#[test]
fn references_cannot_loop_or_multiply() {
    let text = with_variables("<a><value value='${v.a}'/></a>", "<daily at='${v.a}'/>");
    assert_refused(&text, Limit, "${v.a}", "itself");
    let use_first = "<value value='${v.a0}'/>";
    let mut texts = vec![with_variables(
        &format!("<a0><list>{use_first}</list></a0>"),
        use_first,
    )];
    let doubling = |define: fn(u32) -> String, last: &str| {
        (0..25)
            .map(|n| format!("<a{n}>{}</a{n}>", define(n + 1)))
            .collect::<String>()
            + &format!("<a25>{last}</a25>")
    };
    let lists = doubling(
        |n| {
            format!(
                "<list>{0}{0}</list>",
                format!("<value value='${{v.a{n}}}'/>")
            )
        },
        "<daily/>",
    );
    let blanks = doubling(
        |n| format!("<value value='${{v.a{n}}}${{v.a{n}}}'/>"),
        "<value value=''/>",
    );
    texts.extend([
        with_variables(&lists, use_first),
        with_variables(&blanks, "<daily at='${v.a0}'/>"),
    ]);
    for text in texts {
        assert_eq!(text.parse::<Schedule>().unwrap_err().kind(), Limit);
    }
}

#[test]
fn many_timers_cannot_multiply_one_large_schedule() {
    let large = format!(
        "<a><count count='1' identifier='{}'><daily/></count></a>",
        "x".repeat(200_000)
    );
    let timers = "<timer><schedule><value value='${v.a}'/></schedule></timer>".repeat(1000);
    let document = format!("<oddjob><variables id='v'>{large}</variables>{timers}</oddjob>");
    assert_eq!(
        oddjob::timers(&Parser::new(), &document)
            .unwrap_err()
            .kind(),
        Limit
    );
}

#[test]
fn entities_cannot_be_declared() {
    assert_refused(
        "<!DOCTYPE daily [<!ENTITY a 'b'>]><daily/>",
        Unsupported,
        "<!ENTITY a 'b'>",
        "entities",
    );
}

#[test]
fn xml_may_be_nested_64_deep() {
    let nested = |depth| "<daily>".repeat(depth) + &"</daily>".repeat(depth);
    assert_gives(
        &nested(64),
        "2026-01-05 12:00",
        &["2026-01-05 00:00..2026-01-06 00:00"],
    );
    for depth in [65, 10_000] {
        assert_refused(&nested(depth), Limit, "<daily", "64 deep");
    }
}

#[test]
fn a_document_may_be_larger_than_a_schedule_but_not_than_64_mib() {
    let padded = |bytes| " ".repeat(bytes) + "<timer><schedule><daily/></schedule></timer>";
    assert_eq!(
        oddjob::timers(&Parser::new(), &padded(1 << 20))
            .unwrap()
            .len(),
        1
    );
    let error = oddjob::timers(&Parser::new(), &padded(oddjob::MAX_DOCUMENT_BYTES)).unwrap_err();
    assert_eq!(
        (error.kind(), error.message().contains("64 MiB")),
        (Limit, true)
    );
}
