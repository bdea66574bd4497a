//! Replacing secret values with `***`.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use memchr::memmem::Finder;
use serde_json::Value;

const HIDDEN: &[u8] = b"***";

/// Values to hide. Where several overlap, all of them are hidden.
#[derive(Clone)]
pub struct Mask {
    finders: Vec<Finder<'static>>,
    /// The values that no output may hold, each with its variable's name.
    guarded: Arc<[(String, String)]>,
}

impl Mask {
    /// Hides each of `values` that is not empty.
    pub fn new(values: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let finders = values
            .into_iter()
            .filter(|value| !value.as_ref().is_empty())
            .map(|value| Finder::new(value.as_ref()).into_owned());
        Self {
            finders: finders.collect(),
            guarded: Arc::default(),
        }
    }

    /// Also keeps these values, each with its variable's name, out of outputs.
    pub(super) fn guarding(self, values: impl Iterator<Item = (String, String)>) -> Self {
        Self {
            guarded: values.collect(),
            ..self
        }
    }

    /// Masks a whole text, such as an error.
    pub fn text(&self, text: &str) -> String {
        let mut stream = self.clone().stream();
        stream.held = text.into();
        String::from_utf8_lossy(&stream.finish()).into()
    }

    /// A variable whose value is part of a key or string of `output`, or the whole of a number.
    pub(crate) fn leak_in(&self, output: &Value) -> Option<&str> {
        let find = |is_leak: &dyn Fn(&str) -> bool| {
            let found = self.guarded.iter().find(|(value, _)| is_leak(value));
            found.map(|(_, name)| name.as_str())
        };
        match output {
            Value::String(text) => find(&|value| text.contains(value)),
            Value::Number(number) => find(&|value| number.to_string() == value),
            Value::Array(items) => items.iter().find_map(|item| self.leak_in(item)),
            Value::Object(table) => table.iter().find_map(|(key, item)| {
                find(&|value| key.contains(value)).or_else(|| self.leak_in(item))
            }),
            Value::Null | Value::Bool(_) => None,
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
        let starts = self.finders.iter().map(Finder::needle).filter_map(|value| {
            let earliest = bytes.len().saturating_sub(value.len() - 1);
            (earliest..bytes.len()).find(|&at| value.starts_with(&bytes[at..]))
        });
        starts.min().unwrap_or(bytes.len())
    }

    /// Every place where a value is, by its start.
    fn places(&self, bytes: &[u8]) -> Vec<Range<usize>> {
        let mut places = Vec::new();
        for finder in &self.finders {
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
        if self.mask.finders.is_empty() {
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
