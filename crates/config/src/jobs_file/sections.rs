//! Cuts a TOML file into one small document for each job.
//!
//! Parsing takes many times a text's size in memory, which a server would never get back. Parsed
//! apart, each job also reports its own syntax error.

use std::collections::HashMap;
use std::ops::Range;

use toml::de::DeTable;
use toml_parser::lexer::TokenKind;

/// Some whole sections of a file, in order.
#[derive(Default)]
pub(super) struct Part(Vec<Range<usize>>);

impl Part {
    fn add(&mut self, section: Range<usize>) {
        match self.0.last_mut() {
            Some(last) if last.end == section.start => last.end = section.end,
            Some(_) => self.0.push(section),
            None => self.0 = vec![section],
        }
    }

    /// The sections as one document.
    pub(super) fn text(&self, file: &str) -> String {
        self.0.iter().map(|range| &file[range.clone()]).collect()
    }

    /// Where `span` of that document starts in the file, with the same length.
    pub(super) fn in_file(&self, span: Range<usize>) -> Range<usize> {
        let mut offset = span.start;
        for range in &self.0 {
            if offset < range.len() {
                return range.start + offset..range.start + offset + span.len();
            }
            offset -= range.len();
        }
        let end = self.0.last().map_or(0, |last| last.end.saturating_sub(1));
        end..end
    }
}

/// A file, cut up.
pub(super) struct Sections {
    /// All that stands under no `[jobs.NAME]` header.
    pub(super) top: Part,
    /// The parts that hold the jobs.
    pub(super) jobs: Vec<Part>,
}

impl Sections {
    pub(super) fn of(text: &str) -> Self {
        let mut top = Part::default();
        let mut jobs = Vec::new();
        let mut places = HashMap::new();
        let mut start = 0;
        for end in header_starts(text).chain([text.len()]) {
            let part = match job_name(&text[start..end]) {
                None => &mut top,
                Some(name) => {
                    let place = *places.entry(name).or_insert(jobs.len());
                    jobs.resize_with(places.len(), Part::default);
                    &mut jobs[place]
                }
            };
            part.add(start..end);
            start = end;
        }
        // A job that is written inline or with dotted keys may go on under a header of its own.
        if names_jobs(&top.text(text)) {
            let mut whole = Part::default();
            whole.add(0..text.len());
            jobs = vec![whole];
        }
        Self { top, jobs }
    }
}

fn header_starts(text: &str) -> impl Iterator<Item = usize> {
    let mut depth = 0_usize;
    let mut at_line_start = true;
    let tokens = toml_parser::Source::new(text).lex();
    tokens.filter_map(move |token| {
        let kind = token.kind();
        let opens_header = kind == TokenKind::LeftSquareBracket && at_line_start && depth == 0;
        match kind {
            TokenKind::LeftSquareBracket | TokenKind::LeftCurlyBracket => depth += 1,
            TokenKind::RightSquareBracket | TokenKind::RightCurlyBracket => {
                depth = depth.saturating_sub(1);
            }
            _ => {}
        }
        at_line_start =
            kind == TokenKind::Newline || (at_line_start && kind == TokenKind::Whitespace);
        opens_header.then(|| token.span().start())
    })
}

/// The job that a section's header names.
fn job_name(section: &str) -> Option<String> {
    let header = section
        .lines()
        .next()
        .filter(|line| line.starts_with('['))?;
    let header = DeTable::parse(header).ok()?;
    let jobs = header.get_ref().get("jobs")?.get_ref().as_table()?;
    Some(jobs.keys().next()?.get_ref().to_string())
}

fn names_jobs(text: &str) -> bool {
    DeTable::parse(text).is_ok_and(|top| {
        let jobs = top.get_ref().get("jobs");
        jobs.and_then(|jobs| jobs.get_ref().as_table())
            .is_some_and(|jobs| !jobs.is_empty())
    })
}
