//! Replacing secret values with `***`.

use std::borrow::Cow;
use std::ops::Range;

use memchr::memmem::Finder;
use serde_json::Value;

const HIDDEN: &[u8] = b"***";

/// Values to hide. Where several overlap, all of them are hidden.
#[derive(Clone)]
pub struct Mask(Vec<Finder<'static>>);

impl Mask {
    /// Hides each of `values` that is not empty.
    pub fn new(values: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let finders = values
            .into_iter()
            .filter(|value| !value.as_ref().is_empty())
            .map(|value| Finder::new(value.as_ref()).into_owned());
        Self(finders.collect())
    }

    /// Masks a whole text, such as an error.
    pub fn text(&self, text: &str) -> String {
        let mut stream = self.clone().stream();
        stream.held = text.into();
        String::from_utf8_lossy(&stream.finish()).into()
    }

    /// Masks every key, string and number in a value. A number that held a secret becomes a string.
    pub(crate) fn json(&self, value: Value) -> Value {
        let holds_secret = |text: &str| !self.places(text.as_bytes()).is_empty();
        let masked = |text: String| {
            if holds_secret(&text) {
                self.text(&text)
            } else {
                text
            }
        };
        match value {
            Value::String(text) => masked(text).into(),
            Value::Number(number) if holds_secret(&number.to_string()) => {
                self.text(&number.to_string()).into()
            }
            Value::Array(items) => items.into_iter().map(|item| self.json(item)).collect(),
            Value::Object(table) => table
                .into_iter()
                .map(|(key, item)| (masked(key), self.json(item)))
                .collect(),
            other => other,
        }
    }

    /// Masks output that arrives in pieces.
    pub fn stream(self) -> MaskedStream {
        MaskedStream {
            mask: self,
            held: Vec::new(),
            hidden: 0,
        }
    }

    /// Where a value may have begun that `bytes` ends too soon to show.
    fn undecided_from(&self, bytes: &[u8]) -> usize {
        let starts = self.0.iter().map(Finder::needle).filter_map(|value| {
            let earliest = bytes.len().saturating_sub(value.len() - 1);
            (earliest..bytes.len()).find(|&at| value.starts_with(&bytes[at..]))
        });
        starts.min().unwrap_or(bytes.len())
    }

    /// Every place where a value is, by its start.
    fn places(&self, bytes: &[u8]) -> Vec<Range<usize>> {
        let mut places = Vec::new();
        for finder in &self.0 {
            let mut from = 0;
            while let Some(start) = finder.find(&bytes[from..]).map(|at| from + at) {
                places.push(start..start + finder.needle().len());
                from = start + 1;
            }
        }
        places.sort_by_key(|place| place.start);
        places
    }
}

/// Masks output, giving the same result however it is cut into pieces.
pub struct MaskedStream {
    mask: Mask,
    /// What may be the start of a value.
    held: Vec<u8>,
    /// How much of `held` is part of a value that has already been replaced.
    hidden: usize,
}

impl MaskedStream {
    /// Takes the next piece, and returns what is now safe to show.
    pub fn push<'a>(&mut self, piece: &'a [u8]) -> Cow<'a, [u8]> {
        if self.mask.0.is_empty() {
            return piece.into();
        }
        self.held.extend_from_slice(piece);
        self.release(self.mask.undecided_from(&self.held)).into()
    }

    /// Returns what was still held back.
    pub fn finish(mut self) -> Vec<u8> {
        self.release(self.held.len())
    }

    fn release(&mut self, end: usize) -> Vec<u8> {
        let mut shown = Vec::with_capacity(end);
        let mut done = self.hidden;
        let places = self.mask.places(&self.held);
        for place in places.iter().take_while(|place| place.start < end) {
            if place.start >= done {
                shown.extend_from_slice(&self.held[done..place.start]);
                shown.extend_from_slice(HIDDEN);
            }
            done = done.max(place.end);
        }
        shown.extend_from_slice(&self.held[done.min(end)..end]);
        self.hidden = done.saturating_sub(end);
        self.held.drain(..end);
        shown
    }
}
