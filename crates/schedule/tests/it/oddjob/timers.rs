//! Whole documents: timers, their retries and their jobs.

use std::iter::from_fn;

use tocsin_schedule::oddjob::{self, RetryAt, Timer};
use tocsin_schedule::{Error, ErrorKind, Parser, Schedule};

use super::{assert_lists, in_zone, instant, show};

/// Office hours with retries every quarter of an hour. `CLOSE` stands for the schedule's end tag.
const OFFICE_HOURS: &str = r#"<ojschedule job="${ajob}">
  <schedule>
    <dayofweek from="mon" to="fri"><time from="10:00" to="17:00"/></dayofweek>
  CLOSE
  <retry><interval interval="00:15"/></retry>
</ojschedule>"#;

fn read(document: &str) -> Result<Timer, Error> {
    let mut timers = oddjob::timers(&Parser::new(), document)?;
    assert_eq!(timers.len(), 1);
    Ok(timers.remove(0))
}

fn timer(attributes: &str, job: &str) -> String {
    format!(
        "<scheduling:timer {attributes}><schedule><schedules:daily at='9:00'/></schedule>\
         <job>{job}</job></scheduling:timer>"
    )
}

#[test]
fn the_typo_in_oddjobs_own_example_is_located() {
    let document = OFFICE_HOURS.replace("CLOSE", "<schedule>");
    let at = OFFICE_HOURS.find("CLOSE").unwrap();
    for error in [
        read(&document).unwrap_err(),
        document.parse::<Schedule>().unwrap_err(),
    ] {
        assert_eq!(error.span(), at..at + "<schedule>".len());
        assert_eq!(error.help(), Some("did you mean `</schedule>` here?"));
    }
}

#[test]
fn mended_it_runs_on_weekdays_and_retries_until_five() {
    let document = OFFICE_HOURS.replace("CLOSE", "</schedule>");
    let timer = read(&document).unwrap();
    let as_text: Schedule = document.parse().unwrap();
    for schedule in [&timer.schedule, &as_text] {
        let expected = [
            "2026-01-08 10:00..17:00",
            "2026-01-09 10:00..17:00",
            "2026-01-12 10:00..17:00",
        ];
        assert_lists(schedule, "2026-01-08 13:00", &expected);
    }
    assert!(as_text.warnings()[0].message().contains("not its retry"));
    assert_eq!(&document[timer.job.unwrap_err().span()], "${ajob}");

    let retry = timer.retry.unwrap();
    assert_eq!((retry.at, retry.within_window), (RetryAt::End, true));
    let window = timer.schedule.next_after(instant("2026-01-05 00:00"));
    let mut cursor = retry.schedule.retry_cursor(instant("2026-01-05 10:00:02"));
    let retries = from_fn(|| retry.schedule.advance_within(&mut cursor, window)?.end);
    let ten = instant("2026-01-05 10:00");
    let quarters = (1..=28).map(|quarter| ten + jiff::SignedDuration::from_mins(15 * quarter));
    assert_eq!(retries.collect::<Vec<_>>(), quarters.collect::<Vec<_>>());
}

#[test]
fn a_bare_count_retries_at_once_that_many_times() {
    let retry = Parser::new().parse_retry("<count count='3'/>").unwrap();
    let mut cursor = retry.retry_cursor(instant("2026-01-05 10:00"));
    let attempts = from_fn(|| retry.advance(&mut cursor).map(show));
    assert_eq!(attempts.collect::<Vec<_>>(), ["2026-01-05 10:00"; 3]);
}

#[test]
fn a_point_as_the_window_allows_one_slot() {
    let retry = Parser::new()
        .parse_retry("<interval interval='0:15'/>")
        .unwrap();
    let at = instant("2026-01-05 10:00");
    let (mut cursor, point) = (
        retry.retry_cursor(at),
        tocsin_schedule::Occurrence::point(at),
    );
    let slots = from_fn(|| retry.advance_within(&mut cursor, Some(point)).map(show));
    assert_eq!(slots.collect::<Vec<_>>(), ["2026-01-05 10:00..10:15"]);
}

#[test]
fn a_whole_document_is_read_with_its_references() {
    let document = r#"<?xml version="1.0" encoding="UTF-8"?>
    <oddjob xmlns:scheduling="http://rgordon.co.uk/oddjob/scheduling"
            xmlns:schedules="http://rgordon.co.uk/oddjob/schedules"><job><sequential><jobs>
      <properties><values><value key="report.hour" value="9"/></values></properties>
      <variables id="vars" zone="Asia/Tokyo">
        <mornings><schedules:daily from="${report.hour}:00" to="12:00"/></mornings>
      </variables>
      <scheduling:timer id="t" name="Report" timeZone="${vars.zone}" skipMissedRuns="true">
        <schedule><value value="${vars.mornings}"/></schedule>
        <job><scheduling:retry limits="${t.current}">
          <schedule><schedules:interval interval="00:05"/></schedule>
          <job><exec dir="/srv" redirectStderr="true">
            <environment><value key="ZONE" value="${vars.zone}"/></environment>
            report "a \"b\" c" "" $${HOME} <![CDATA[x&y]]>
          </exec></job>
        </scheduling:retry></job>
      </scheduling:timer>
    </jobs></sequential></job></oddjob>"#;
    let timer = read(document).unwrap();
    assert_eq!(timer.name.as_deref(), Some("Report"));
    assert!(document[timer.span].starts_with("<scheduling:timer id"));
    assert_eq!(
        (timer.skip_missed_runs, timer.halt_on_failure),
        (true, false)
    );
    assert_eq!(timer.zone.unwrap().iana_name(), Some("Asia/Tokyo"));
    assert_eq!(
        timer.schedule.text(),
        r#"<schedules:daily from="9:00" to="12:00"/>"#
    );
    let stored = serde_json::to_string(&timer.schedule).unwrap();
    for schedule in [
        serde_json::from_str(&stored).unwrap(),
        in_zone("UTC").parse(document).unwrap(),
    ] {
        assert_lists(&schedule, "2026-01-05 12:00", &["2026-01-06 00:00..03:00"]);
    }

    let retry = timer.retry.unwrap();
    assert_eq!((retry.at, retry.within_window), (RetryAt::Start, true));
    assert_eq!(retry.schedule.zone().iana_name(), Some("UTC"));
    let job = timer.job.unwrap();
    assert_eq!(job.command, ["report", "a \"b\" c", "", "${HOME}", "x&y"]);
    assert_eq!(job.dir, Some("/srv".into()));
    assert_eq!(job.env, [("ZONE".into(), "Asia/Tokyo".into())]);
    let warned: Vec<_> = timer
        .warnings
        .iter()
        .map(|it| &document[it.span()])
        .collect();
    assert_eq!(warned, ["redirectStderr"]);
}

#[test]
fn a_detached_schedule_keeps_the_meaning_that_its_timer_gave_it() {
    let time = "<s:time from='9:00' to='9:30'><refinement><s:interval interval='1:00'/></refinement></s:time>";
    let old = format!("<ojschedule><schedule>{time}</schedule></ojschedule>");
    let current = "<timer><schedule><time from='9:00' to='10:00'/></schedule></timer>";
    for (document, second) in [(old.as_str(), "2026-01-06 09:00..10:00"), (current, "end")] {
        let alone = read(document).unwrap().schedule.text().parse().unwrap();
        assert_lists(
            &alone,
            "2026-01-05 00:00",
            &["2026-01-05 09:00..10:00", second],
        );
    }
}

#[test]
fn jobs_are_found_by_reference() {
    let document = "<oddjob><scheduler><schedules>
        <ojschedule id='one' job='${a}'><schedule><time on='1:00'/></schedule></ojschedule>
        <ojschedule id='two' job='${b}'><schedule><time on='2:00'/></schedule></ojschedule>
        <ojschedule id='three' job='${c}'><schedule><time on='3:00'/></schedule></ojschedule>
      </schedules></scheduler>
      <exec id='a' command='echo one'/><echo id='c'/>
      <exec id='b'><args><list><values><value value='echo'/><value value='t w o'/></values></list></args></exec>
    </oddjob>";
    let timers = oddjob::timers(&Parser::new(), document).unwrap();
    let jobs = timers.into_iter().map(|timer| {
        let job = timer
            .job
            .map_or_else(|error| error.to_string(), |job| job.command.join("|"));
        format!("{}: {job}", timer.name.unwrap())
    });
    assert_eq!(
        jobs.collect::<Vec<_>>(),
        [
            "one: echo|one",
            "two: echo|t w o",
            "three: `<echo>` is not an `<exec>` job"
        ]
    );
    assert_eq!(
        document.parse::<Schedule>().unwrap_err().kind(),
        ErrorKind::Ambiguous
    );
}

#[test]
fn halting_follows_the_value_given() {
    for (attributes, halts, warnings) in [
        ("", false, 0),
        ("haltOnFailure='false'", false, 0),
        ("haltOnFailure='true'", true, 0),
        ("haltOnFailure='true' haltOn='NONE'", false, 0),
        ("haltOn='FAILURE'", true, 0),
        ("haltOn='EXCEPTION'", false, 1),
    ] {
        let timer = read(&timer(attributes, "<exec>true</exec>")).unwrap();
        assert_eq!(
            (timer.halt_on_failure, timer.warnings.len()),
            (halts, warnings),
            "{attributes}"
        );
    }
    let document = timer("haltOnFailure='maybe'", "");
    assert_eq!(&document[read(&document).unwrap_err().span()], "maybe");
}

#[test]
fn only_its_own_timers_window_can_limit_a_retry() {
    let with = |limits: &str| {
        let retry = "<schedule><schedules:count count='2'/></schedule></scheduling:retry>";
        read(&timer(
            "id='t'",
            &format!("<scheduling:retry {limits}>{retry}"),
        ))
    };
    assert!(!with("").unwrap().retry.unwrap().within_window);
    assert_eq!(
        with("limits='${u.current}'").unwrap_err().kind(),
        ErrorKind::Unsupported
    );
}
