//! Reading a run's output, as far as it goes or as it is written.

mod cursor;

use std::collections::{HashMap, VecDeque};

use tocsin_api::words;
use tocsin_engine::{Attempt, AttemptId, Outcome, Run, RunId, StepName};
use tocsin_store::Reader;

pub use self::cursor::Cursor;
use super::{runs, steps};
use crate::service::{ErrorKind, Result, View};

/// A piece ends with the attempt that brings it to either of these.
const PIECE_BYTES: usize = 1 << 20;
const PIECE_ATTEMPTS: usize = 500;

/// Where tasks write side by side, an unfinished line waits for its end while it is this short.
const HELD_BYTES: usize = 4096;

/// Which of a run's attempts are meant.
#[derive(Clone)]
pub enum Scope {
    /// Every one.
    All,
    /// Counted from 1, through the whole run.
    Attempt(u32),
    /// A step's attempts, or those for one of its items.
    Step(StepName, Option<u32>),
}

impl Scope {
    /// Whether the attempt with this number is meant.
    pub fn covers(&self, number: u32, attempt: &Attempt) -> bool {
        match self {
            Self::All => true,
            Self::Attempt(wanted) => number == *wanted,
            Self::Step(step, item) => {
                attempt.step.as_ref() == Some(step) && (item.is_none() || attempt.item == *item)
            }
        }
    }

    /// Turns down what `run` does not have, unless it is waited for and may yet come.
    pub fn check(&self, run: &Run, waits: bool) -> Result<()> {
        let may_come = waits && !run.state().is_finished();
        let lack = match self {
            Self::Attempt(number) if *number as usize > run.attempts.len() && !may_come => {
                let made = words::counted(run.attempts.len() as u64, "attempt");
                format!("attempt {number}: it has made {made}")
            }
            Self::Step(name, item) if !(may_come && run.steps.is_empty()) => {
                let step = steps::require(run, name.as_str())?;
                let total = step.tasks.total;
                match item {
                    Some(item) if step.for_each.is_none() => {
                        format!("item {item} in step `{name}`, which has no `for_each`")
                    }
                    Some(item) if *item >= total && !(may_come && total == 0) => {
                        let items = words::counted(total.into(), "item");
                        format!("item {item} in step `{name}`, which has {items}, counted from 0")
                    }
                    _ => return Ok(()),
                }
            }
            _ => return Ok(()),
        };
        Err(ErrorKind::NotFound.because(format!("run {} has no {lack}", run.id)))
    }

    /// Whether no further attempt of it will start, unless the run is retried.
    fn is_closed(&self, run: &Run) -> bool {
        let is_closed = match self {
            Self::All => false,
            Self::Attempt(number) => *number as usize <= run.attempts.len(),
            Self::Step(name, item) => {
                let step = run.steps.iter().find(|step| step.name == *name);
                let succeeded = |(number, attempt): (u32, &Attempt)| {
                    self.covers(number, attempt) && attempt.outcome == Some(Outcome::Succeeded)
                };
                // Until a retried run begins again, its steps stand as they ended.
                run.steps.iter().any(|step| !step.state.is_finished())
                    && step.is_none_or(|step| {
                        let mut counted = (1..).zip(&run.attempts).skip(step.earlier_attempts);
                        step.state.is_finished() || (item.is_some() && counted.any(succeeded))
                    })
            }
        };
        is_closed || run.state().is_finished()
    }

    /// The name to put over an attempt's output, where that of other tasks may stand beside it.
    fn heading(&self, attempt: &Attempt) -> Option<String> {
        let is_mixed = match self {
            Self::All => true,
            Self::Attempt(_) => false,
            Self::Step(_, item) => item.is_none() && attempt.item.is_some(),
        };
        attempt.task().filter(|_| is_mixed)
    }
}

/// For each attempt, which of its task's it is, if the task has made several.
fn repeats(run: &Run) -> Vec<Option<u32>> {
    let mut made = HashMap::new();
    let ordinals = run.attempts.iter().map(|attempt| {
        let task = (&attempt.step, attempt.item, attempt.is_condition);
        (
            task,
            *made
                .entry(task)
                .and_modify(|count| *count += 1)
                .or_insert(1),
        )
    });
    let ordinals: Vec<_> = ordinals.collect();
    let ordinals = ordinals.into_iter();
    ordinals
        .map(|(task, ordinal)| (made[&task] > 1).then_some(ordinal))
        .collect()
}

/// How far one attempt's output has been read.
#[derive(Clone, Copy)]
struct Mark {
    number: u32,
    offset: u64,
}

/// A place in a run's output. It reads the store alone, so any server can follow any run.
///
/// It goes round the attempts, oldest first, and drops each once it has ended and been read.
#[derive(Clone)]
pub struct LogReader {
    id: RunId,
    scope: Scope,
    follows: bool,
    /// Whether a line stands over each attempt of a task that has made several.
    has_dividers: bool,
    /// How many of the run's attempts have been taken up or passed over.
    seen: usize,
    /// What `seen` was before this round began.
    seen_before: usize,
    this_round: VecDeque<Mark>,
    next_round: Vec<Mark>,
    /// The attempt that wrote last, and whether it ended its line.
    writer: Option<(u32, bool)>,
}

/// What a reader found, and what to do next.
pub struct Piece {
    /// What was new.
    pub bytes: Vec<u8>,
    /// The place after `bytes`. Even at the end, a retry may add to the log from there.
    pub cursor: Cursor,
    /// Unset at the end.
    pub rest: Option<LogReader>,
    /// More is in the store already.
    pub is_behind: bool,
}

impl View {
    /// A place in a run's output, to [read](Self::read_log) from.
    pub async fn open_log(
        &self,
        id: RunId,
        scope: Scope,
        follows: bool,
        from: Cursor,
    ) -> Result<LogReader> {
        scope.check(&self.run(id.clone()).await?, follows)?;
        Ok(LogReader {
            id,
            scope,
            follows,
            has_dividers: false,
            seen: from.seen,
            seen_before: from.seen,
            this_round: VecDeque::new(),
            next_round: from.marks,
            writer: from.writer,
        })
    }

    /// Reads some of what is new.
    pub async fn read_log(&self, reader: LogReader) -> Result<Piece> {
        self.service.read(move |db| reader.read_from(db)).await
    }
}

impl LogReader {
    /// Puts a divider over each attempt, unless just one attempt is meant.
    pub fn with_dividers(self, is_wanted: bool) -> Self {
        Self {
            has_dividers: is_wanted && !matches!(self.scope, Scope::Attempt(_)),
            ..self
        }
    }

    /// Where another reader would go on. It need not list the attempts that this one has yet to open.
    fn cursor(&self) -> Cursor {
        let marks = self.this_round.iter();
        let (opened, unopened): (Vec<Mark>, Vec<Mark>) =
            marks.partition(|mark| mark.number as usize <= self.seen_before);
        Cursor {
            seen: (unopened.first()).map_or(self.seen, |mark| mark.number as usize - 1),
            marks: [&self.next_round[..], &opened].concat(),
            writer: self.writer,
        }
    }

    fn read_from(mut self, db: &mut Reader<'_>) -> Result<Piece> {
        // The record is read first: all of an attempt's output is stored before its ending is.
        let run = runs::require(db, &self.id)?;
        // Its job may have been renamed meanwhile.
        self.id.clone_from(&run.id);
        if self.this_round.is_empty() {
            self.begin_round(&run);
        }
        let repeats = if self.has_dividers {
            repeats(&run)
        } else {
            Default::default()
        };
        let mut bytes = Vec::new();
        for _ in 0..PIECE_ATTEMPTS {
            let Some(mark) = self.this_round.pop_front_if(|_| bytes.len() < PIECE_BYTES) else {
                break;
            };
            let index = mark.number as usize - 1;
            if let Some(attempt) = run.attempts.get(index) {
                let repeat = repeats.get(index).copied().flatten();
                self.copy(db, mark, attempt, repeat, &mut bytes)?;
            }
        }
        let is_behind =
            !self.this_round.is_empty() || (self.follows && self.seen < run.attempts.len());
        let is_complete = self.next_round.is_empty() && self.scope.is_closed(&run);
        let goes_on = is_behind || (self.follows && !is_complete);
        Ok(Piece {
            bytes,
            cursor: self.cursor(),
            rest: goes_on.then_some(self),
            is_behind,
        })
    }

    fn begin_round(&mut self, run: &Run) {
        let new = (1..).zip(&run.attempts).skip(self.seen);
        let new = new.filter(|&(number, attempt)| self.scope.covers(number, attempt));
        let new = new.map(|(number, _)| Mark { number, offset: 0 });
        self.this_round = self.next_round.drain(..).chain(new).collect();
        self.seen_before = std::mem::replace(&mut self.seen, run.attempts.len());
    }

    /// Adds what is new in one attempt to `out`.
    fn copy(
        &mut self,
        db: &mut Reader<'_>,
        mut mark: Mark,
        attempt: &Attempt,
        repeat: Option<u32>,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let id = AttemptId {
            run: self.id.clone(),
            number: mark.number,
        };
        let mut bytes = Vec::new();
        for chunk in db.log(&id, mark.offset)? {
            if chunk.offset > mark.offset {
                let missing = words::counted(chunk.offset - mark.offset, "byte");
                bytes.extend(format!("\n[{missing} left out]\n").as_bytes());
            }
            mark.offset = chunk.end();
            bytes.extend(chunk.bytes);
        }
        let heading = self.scope.heading(attempt);
        if self.follows && attempt.outcome.is_none() {
            let unfinished = bytes
                .iter()
                .rev()
                .take_while(|&&byte| byte != b'\n')
                .count();
            if heading.is_some() && unfinished <= HELD_BYTES {
                bytes.truncate(bytes.len() - unfinished);
                mark.offset -= unfinished as u64;
            }
            self.next_round.push(mark);
        }
        // An attempt gets its divider when it is first met, so that a silent one shows too.
        let is_new = mark.number as usize > self.seen_before;
        if bytes.is_empty() && !(is_new && repeat.is_some()) {
            return Ok(());
        }
        let has_ended_line = bytes.last().is_none_or(|&last| last == b'\n');
        let before = self.writer.replace((mark.number, has_ended_line));
        let parts = heading
            .into_iter()
            .chain(repeat.map(|it| format!("attempt {it}")));
        if let Some(heading) = parts.reduce(|task, attempt| format!("{task}, {attempt}")) {
            let gap = match before {
                None => Some(""),
                Some((number, _)) if number == mark.number => None,
                Some((_, true)) => Some("\n"),
                Some((_, false)) => Some("\n\n"),
            };
            out.extend(
                gap.into_iter()
                    .flat_map(|gap| format!("{gap}==> {heading} <==\n").into_bytes()),
            );
        }
        out.extend(bytes);
        Ok(())
    }
}
