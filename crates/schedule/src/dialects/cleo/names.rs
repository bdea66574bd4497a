//! Weekdays and months, which Cleo writes with nothing between them: `MoWe-Fr`, `JanJul-Sep`.

use super::scanner::Scanner;
use crate::{Error, ErrorKind, Warning, describe};

/// The names of a cycle, in Cleo's order.
pub(super) struct Names {
    what: &'static str,
    full: &'static [&'static str],
    /// The letters in Cleo's own abbreviation.
    short: usize,
    help: &'static str,
}

pub(super) const WEEKDAYS: Names = Names {
    what: "a weekday",
    full: &describe::WEEKDAYS,
    short: 2,
    help: "weekdays are Su, Mo, Tu, We, Th, Fr and Sa, written together, as in `MoWe-Fr`",
};

pub(super) const MONTHS: Names = Names {
    what: "a month",
    full: &describe::MONTHS,
    short: 3,
    help: "months have three letters and are written together, as in `JanFebJul-Sep`",
};

impl Names {
    pub(super) fn name(&self, index: usize) -> &'static str {
        self.full[index]
    }

    /// Whether a name comes next.
    pub(super) fn is_next(&self, scanner: &Scanner<'_>) -> bool {
        self.first_in(scanner.rest()).is_some()
    }

    /// Takes one name, and gives its place in the cycle.
    pub(super) fn one(&self, scanner: &mut Scanner<'_>) -> Result<usize, Error> {
        let found = self.first_in(scanner.rest());
        let (index, length) =
            found.ok_or_else(|| scanner.expected(self.what).with_help(self.help))?;
        scanner.take(length);
        Ok(index)
    }

    /// Takes a run of names and ranges, and gives one bit for each. `taken` may not be named again.
    pub(super) fn set(
        &self,
        scanner: &mut Scanner<'_>,
        taken: u16,
        warnings: &mut Vec<Warning>,
    ) -> Result<u16, Error> {
        let mut set = 0;
        loop {
            let start = scanner.position();
            let first = self.one(scanner)?;
            let last = if scanner.symbol('-') {
                self.one(scanner)?
            } else {
                first
            };
            let span = scanner.since(start);

            let cycle = self.full.len();
            let count = (last + cycle - first) % cycle + 1;
            for index in (first..first + count).map(|index| index % cycle) {
                if (set | taken) & 1 << index != 0 {
                    let name = self.name(index);
                    return Err(Error::new(
                        ErrorKind::Conflict,
                        span,
                        format!("{name} is named twice"),
                    )
                    .with_help(format!(
                        "name {name} once, with all of its times after one `@`"
                    )));
                }
                set |= 1 << index;
            }
            if last < first {
                let unwrapped = self.range(0, last) + &self.range(first, cycle - 1);
                let message = format!(
                    "`{}` wraps around, which Cleo itself may refuse",
                    scanner.slice(&span)
                );
                warnings.push(
                    Warning::new(span.clone(), message)
                        .with_help(format!("`{unwrapped}` means the same")),
                );
            }

            let touches_next = scanner.position() == span.end && !scanner.peek_word().is_empty();
            if !touches_next {
                return self.refuse_separator(*scanner).map(|()| set);
            }
        }
    }

    fn refuse_separator(&self, mut ahead: Scanner<'_>) -> Result<(), Error> {
        let start = ahead.position();
        if !ahead.symbol(',') && !self.is_next(&ahead) {
            return Ok(());
        }
        ahead.take(ahead.peek_word().len());
        let message = "expected names with no comma or space between them";
        Err(Error::new(ErrorKind::Syntax, ahead.since(start), message).with_help(self.help))
    }

    fn range(&self, first: usize, last: usize) -> String {
        let short = |index: usize| &self.full[index][..self.short];
        if first == last {
            short(first).into()
        } else {
            format!("{}-{}", short(first), short(last))
        }
    }

    /// The index and length of the name with which `text` begins.
    fn first_in(&self, text: &str) -> Option<(usize, usize)> {
        let index = self.abbreviated_in(text)?;
        let name = self.full[index];
        let spellings = [name.len(), 3, self.short].into_iter();
        let mut lengths = spellings.filter(|&length| begins_with(text, &name[..length]));
        // The longest spelling wins unless it eats into the next name: `SaTu` is not `Sat` and `u`.
        let clean = lengths.clone().find(|&length| {
            let rest = &text[length..];
            !rest.starts_with(char::is_alphabetic) || self.abbreviated_in(rest).is_some()
        });
        Some((index, clean.or_else(|| lengths.next_back())?))
    }

    fn abbreviated_in(&self, text: &str) -> Option<usize> {
        self.full
            .iter()
            .position(|name| begins_with(text, &name[..self.short]))
    }
}

fn begins_with(text: &str, prefix: &str) -> bool {
    text.get(..prefix.len())
        .is_some_and(|start| start.eq_ignore_ascii_case(prefix))
}
