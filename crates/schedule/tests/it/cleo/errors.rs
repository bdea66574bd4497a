//! What is refused or warned of, and where.

use tocsin_schedule::Parser;

use super::{listed, parse};

#[test]
fn surprises_are_warned_of() {
    for (text, part, help) in [
        ("on Fr-Mo @08:00", "Fr-Mo", "`Su-MoFr-Sa` means the same"),
        ("on WeSa-Su @08:00", "Sa-Su", "`SuSa` means the same"),
        (
            "in Nov-Feb on day 1 @08:00",
            "Nov-Feb",
            "`Jan-FebNov-Dec` means the same",
        ),
        (
            "on Mo @08:00/05:00-09:00",
            "08:00/05:00-09:00",
            "five minutes",
        ),
    ] {
        let schedule = parse(text);
        let [warning] = schedule.warnings() else {
            panic!("{text}: expected one warning")
        };
        assert_eq!(&text[warning.span()], part);
        assert!(warning.help().unwrap().contains(help), "{warning:?}");
    }
    assert_eq!(
        listed(&parse("on Fr-Mo @08:00"), "2026-01-01", 5, "%a"),
        "Fri Sat Sun Mon Fri"
    );
}

#[test]
fn errors_point_at_the_fault_and_say_what_would_work() {
    // Each row: the schedule, with the faulty part in brackets, and words of the message or help.
    let faults = "\
on We @00:00-01:00,[00:30] | overlaps `00:00-01:00`
on We @00:30,05:00,[00:00-01:00] | overlaps `00:30`
on We @08:00-10:00,[09:00-11:00] | overlaps
on We @08:00/00:30-09:00,[09:00] | overlaps
on We @08:00,[08:00] | named twice
on Mo @[22:00/00:30-02:00] | `22:00/00:30-24:00`, and `00:00/00:30-02:00`
on Mo @[22:00-00:00] | `22:00-24:00`
on Mo @08:00/00:30[] | `08:00/00:30-24:00`
on Mo @08:00/[00:00]-09:00 | from 00:00:01
on Mo @[24:00] | stop of a range
on Mo @08:00-[24:01] | past the end of the day
on Mo @[25]:00 | an hour from 0 to 23
on Mo @08:00:[60] | a second from 0 to 59
on Mo @[8:5] | HH:mm
on Mo @08:00,[] | expected a time
on Mo [08:00] | `@`
on Mo @08:00 [pm] | the end of the schedule
on Mo[,We] @08:00 | no comma
on Mo[x] @08:00 | expected a weekday
on Mo-We[Tu] @08:00 | Tuesday is named twice
on Mo-We @08:00+on [We-Fr] @09:00 | Wednesday is named twice
on Mo @08:00+[in Jan] on day 1 @08:00 | another weekly part
on [@]08:00 | a weekday or a date
in Jan-Mar[Feb] on day 1 @08:00 | February is named twice
in [Foo] on day 1 @08:00 | expected a month
in Jan [@]08:00 | every monday
in Jan on day [32] @08:00 | from 1 to 31
in Jan on day [0] @08:00 | from 1 to 31
in Jan on day [15-8] @08:00 | `8-15`
in Jan on day 1-10,[5] @08:00 | day 5 is named twice
in Jan-Mar on day 1,9 @08:00+in Mar [on day 8-10] @09:00 | day 9 is named twice for March
in Jan every monday @08:00+in Jan [every Mo] @09:00 | named twice for January
in Jan on the [fifth] monday @08:00 | `last`
in Jan every [weekday] @08:00 | the name of a weekday
on [2030/02/30] @08:00 | February 2030 has no day 30
on [12]/18/2030 @08:00 | yyyy/mm/dd
on 2030[-]01-01 @08:00 | yyyy/mm/dd
on 2030/01/01 @08:00[,]09:00 | one time
on 2030/01/01 @08:00+[on 2030/1/1 @8:00] | named twice
for [america/chicago] on Mo @08:00 | `America/Chicago`
for [Asia/Tokio] on Mo @08:00 | `Asia/Tokyo`
on file [arrives] | `on new file arrives`
on file polling[] | `continuously`
continuously[+]on Mo @08:00 | the end of the schedule
on new file arrives [maybe] | `success`
on new file arrives,on [Mo] @08:00 | cannot be mixed
on new file arrives,[on new file arrives success] | named twice
on user session[] | `ends`
[for UTC] on new file arrives | takes no zone";
    for row in faults.lines() {
        let (marked, words) = row.split_once(" | ").unwrap();
        let error = Parser::new()
            .parse(&marked.replace(['[', ']'], ""))
            .unwrap_err();
        let span = marked.find('[').unwrap()..marked.find(']').unwrap() - 1;
        assert_eq!(error.span(), span, "{marked}: {error}");
        let said = format!("{error} {}", error.help().unwrap_or_default());
        assert!(said.contains(words), "{marked}: {said}");
    }
}
