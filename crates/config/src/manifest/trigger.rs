//! A manifest's `mode` and `value`, as the text of a schedule.

use std::ops::Range;

use tocsin_schedule::{Dialect, Error, MAX_SCHEDULE_BYTES, Parser, Schedule, Warning};

use super::fields::choose;
use super::from_string;
use crate::outline::Node;
use crate::{Diagnostic, Source};

/// The text of a schedule, and the way back from its bytes to the manifest's.
#[derive(Clone, Debug)]
pub(super) struct Trigger {
    dialect: Dialect,
    text: String,
    value: Range<usize>,
    pieces: Vec<Piece>,
}

/// One string of the manifest, copied into the schedule.
#[derive(Clone, Debug)]
struct Piece {
    in_schedule: Range<usize>,
    /// With its quotes.
    in_manifest: Range<usize>,
}

impl Trigger {
    pub(super) fn read(mode: Node<'_>, value: Node<'_>) -> Result<Self, Diagnostic> {
        let modes = [
            (
                "every",
                (Dialect::Every, "every ", r#"a duration such as "5m""#),
            ),
            (
                "cron",
                (
                    Dialect::Cassiopeia,
                    "",
                    r#"an expression such as "0 */5 * * * *""#,
                ),
            ),
            (
                "at",
                (Dialect::At, "at ", r#"a time of day such as "06:00""#),
            ),
        ];
        let (dialect, keyword, what) = from_string(mode, |word| choose(word, &modes))?;
        let mut trigger = Self {
            dialect,
            text: keyword.into(),
            value: value.span(),
            pieces: Vec::new(),
        };
        match value.items() {
            Some(times) if dialect == Dialect::At => times
                .take(MAX_SCHEDULE_BYTES) // This many are enough to be refused as too long.
                .try_for_each(|time| trigger.push(time, what))?,
            _ => trigger.push(value, what)?,
        }
        if trigger.pieces.is_empty() {
            return Err(value.error(format!("expected {what}, found an empty list")));
        }
        Ok(trigger)
    }

    fn push(&mut self, string: Node<'_>, what: &str) -> Result<(), Diagnostic> {
        if !self.pieces.is_empty() {
            self.text.push(',');
        }
        let start = self.text.len();
        self.text += &string.decode::<String>(what)?;
        self.pieces.push(Piece {
            in_schedule: start..self.text.len(),
            in_manifest: string.span(),
        });
        Ok(())
    }

    pub(super) fn parse(
        &self,
        source: &Source,
        parser: &Parser,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<Schedule, Diagnostic> {
        let parsed = parser.clone().dialect(self.dialect).parse(&self.text);
        let schedule = parsed.map_err(|error| self.locate(source, &error))?;
        let locate = |warning| self.locate_warning(source, warning);
        warnings.extend(schedule.warnings().iter().map(locate));
        Ok(schedule)
    }

    pub(super) fn locate_warning(&self, source: &Source, warning: &Warning) -> Diagnostic {
        Diagnostic::from_warning(source, warning).at(source, self.in_manifest(warning.span()))
    }

    pub(super) fn locate(&self, source: &Source, error: &Error) -> Diagnostic {
        Diagnostic::from_error(source, error).at(source, self.in_manifest(error.span()))
    }

    fn in_manifest(&self, span: Range<usize>) -> Range<usize> {
        let holds = |piece: &&Piece| {
            piece.in_schedule.start <= span.start && span.end <= piece.in_schedule.end
        };
        let Some(piece) = self.pieces.iter().find(holds) else {
            return self.value.clone();
        };
        // An escape is longer than what it stands for, and moves all that follows it.
        let has_escapes = piece.in_manifest.len() != piece.in_schedule.len() + 2;
        if has_escapes {
            return piece.in_manifest.clone();
        }
        let start = piece.in_manifest.start + 1 + (span.start - piece.in_schedule.start);
        start..start + span.len()
    }
}
