//! Replacing secret values with `***`.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};

use serde_json::Value;
use tocsin_engine::secrecy::HIDDEN;

use super::matcher::{CONTEXT, Matcher};

type Deferred = LazyLock<Arc<Matcher>, Box<dyn FnOnce() -> Arc<Matcher> + Send>>;

/// Values to hide. Where several overlap, all of them are hidden.
#[derive(Clone)]
pub struct Mask {
    /// It is made when there is first something to mask, so that it delays no start.
    matcher: Arc<Deferred>,
    /// The values that no output may hold, each with its variable's name.
    guarded: Arc<[(String, String)]>,
}

impl Mask {
    /// Hides each of `values` as it stands; a short one only as a whole word.
    pub fn new(values: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let values = values
            .into_iter()
            .map(|it| it.as_ref().to_owned())
            .collect();
        Self::deferred(move || Arc::new(Matcher::new(values)))
    }

    /// Hides the values that `secrets` gives, in all their forms.
    pub(super) fn of(secrets: impl FnOnce() -> BTreeSet<String> + Send + 'static) -> Self {
        Self::deferred(move || Matcher::of(secrets()))
    }

    fn deferred(make: impl FnOnce() -> Arc<Matcher> + Send + 'static) -> Self {
        Self {
            matcher: Arc::new(LazyLock::new(Box::new(make))),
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
        String::from_utf8_lossy(&self.bytes(text.as_bytes())).into()
    }

    /// Masks a whole piece of output.
    pub fn bytes(&self, bytes: &[u8]) -> Vec<u8> {
        let mut stream = self.clone().stream();
        stream.held = bytes.into();
        stream.finish()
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
            context: 0,
            hidden: 0,
        }
    }
}

/// Masks output, giving the same result however it is cut into pieces.
pub struct MaskedStream {
    mask: Mask,
    /// The end of what has been passed on, and then what may be the start of a value.
    held: Vec<u8>,
    /// How much of `held` has been passed on.
    context: usize,
    /// How much of the rest is part of a value that has already been replaced.
    hidden: usize,
}

impl MaskedStream {
    /// Takes the next piece, and returns what is now safe to show.
    pub fn push<'a>(&mut self, piece: &'a [u8]) -> Cow<'a, [u8]> {
        if piece.is_empty() || self.mask.matcher.is_empty() {
            return piece.into();
        }
        self.held.extend_from_slice(piece);
        self.release(false).into()
    }

    /// Returns what was still held back.
    pub fn finish(mut self) -> Vec<u8> {
        if self.held.len() == self.context {
            return Vec::new();
        }
        self.release(true)
    }

    fn release(&mut self, is_last: bool) -> Vec<u8> {
        let (places, undecided) = self.mask.matcher.search(&self.held, self.context);
        let end = if is_last { self.held.len() } else { undecided };
        let mut shown = Vec::with_capacity(end);
        let mut done = self.context + self.hidden;
        for place in places.iter().take_while(|place| place.start < end) {
            if place.start >= done {
                shown.extend_from_slice(&self.held[done..place.start]);
                shown.extend_from_slice(HIDDEN.as_bytes());
            }
            done = done.max(place.end);
        }
        shown.extend_from_slice(&self.held[done.min(end)..end]);
        self.hidden = done.saturating_sub(end);
        self.context = end.min(CONTEXT);
        self.held.drain(..end - self.context);
        shown
    }
}
