//! `${name}` references to what the same document defines.

use std::cell::Cell;
use std::collections::HashMap;
use std::ops::Range;

use super::suggestion;
use super::xml::{Attribute, Element, MAX_DEPTH};
use crate::{Error, ErrorKind, MAX_SCHEDULE_BYTES};

/// How much more than its own size a document may yield, however often it refers to itself.
const GROWTH: usize = 4;
/// What any document may yield besides, so that a small one can share a calendar among its timers.
const ALLOWANCE: usize = 32 * MAX_SCHEDULE_BYTES;

/// An `id`, and a property of that element. A `<properties>` entry has no id.
type Name<'e> = (&'e str, &'e str);

#[derive(Clone, Copy)]
enum Definition<'e> {
    Text(&'e str),
    Element(&'e Element<'e>),
}

pub(super) struct Definitions<'e> {
    by_name: HashMap<Name<'e>, Definition<'e>>,
    document_bytes_left: Cell<usize>,
}

impl<'e> Definitions<'e> {
    pub(super) fn of(root: &'e Element<'e>, document_bytes: usize) -> Self {
        let mut by_name = HashMap::new();
        let mut define = |name, definition| {
            by_name.entry(name).or_insert(definition);
        };
        root.walk(&mut |element| {
            if element.is("properties") {
                for entry in element.child("values").iter().flat_map(|it| &it.children) {
                    if let Some(key) = entry.attribute("key") {
                        define(("", &*key.value), Definition::from(entry));
                    }
                }
            }
            let Some(id) = element.attribute("id") else {
                return;
            };
            define((&id.value, ""), Definition::Element(element));
            for attribute in &element.attributes {
                define(
                    (&id.value, attribute.name),
                    Definition::Text(&attribute.value),
                );
            }
            for property in &element.children {
                if let [value] = &property.children[..] {
                    define((&id.value, property.name), Definition::from(value));
                }
            }
        });
        Self {
            by_name,
            document_bytes_left: Cell::new(document_bytes * GROWTH + ALLOWANCE),
        }
    }

    /// A copy of a schedule in which every reference is replaced by what it stands for.
    pub(super) fn expand(&self, element: &'e Element<'e>) -> Result<Element<'e>, Error> {
        Expansion::new(self).element(element, 1)
    }

    /// `text` with its references replaced. Errors point at `span`.
    pub(super) fn text(&self, text: &str, span: &Range<usize>) -> Result<String, Error> {
        Expansion::new(self).text(text, span, 1)
    }

    pub(super) fn attribute(&self, attribute: &Attribute<'e>) -> Result<Attribute<'e>, Error> {
        Expansion::new(self).attribute(attribute)
    }

    /// The element that an attribute such as `job="${name}"` stands for.
    pub(super) fn target(&self, attribute: &Attribute<'_>) -> Result<&'e Element<'e>, Error> {
        let mut text: &str = &attribute.value;
        for _ in 0..MAX_DEPTH {
            let name = text
                .trim()
                .strip_prefix("${")
                .and_then(|it| it.strip_suffix('}'));
            let message = "expected a reference to an element, such as `${name}`";
            let name = name.ok_or_else(|| attribute.error(ErrorKind::Syntax, message))?;
            self.spend(name.len(), &attribute.span)?;
            match self.find(name, &attribute.span)? {
                Definition::Element(element) => return Ok(element),
                Definition::Text(alias) => text = alias,
            }
        }
        Err(circular(&attribute.span))
    }

    /// Accounts for bytes that the document has yielded.
    pub(super) fn spend(&self, bytes: usize, span: &Range<usize>) -> Result<(), Error> {
        let left = self.document_bytes_left.get().checked_sub(bytes);
        self.document_bytes_left.set(left.ok_or_else(|| {
            let message = format!(
                "references may expand a document to at most {GROWTH} times its size, plus {} MiB",
                ALLOWANCE >> 20
            );
            Error::new(ErrorKind::Limit, span.clone(), message)
        })?);
        Ok(())
    }

    fn find(&self, name: &str, span: &Range<usize>) -> Result<Definition<'e>, Error> {
        let readings = [Some(("", name)), Some((name, "")), name.rsplit_once('.')];
        let mut readings = readings.into_iter().flatten();
        if let Some(definition) = readings.find_map(|reading| self.by_name.get(&reading)) {
            return Ok(*definition);
        }
        let message = format!("`${{{name}}}` is not defined in this document");
        let help = self.nearest(name).unwrap_or_else(|| {
            "define it in `<variables>` or `<properties>`, or write its value here".into()
        });
        Err(Error::new(ErrorKind::Syntax, span.clone(), message).with_help(help))
    }

    /// Only in a document of ordinary size, since each of its timers may ask.
    fn nearest(&self, name: &str) -> Option<String> {
        let cost = self
            .by_name
            .keys()
            .take(1000)
            .map(|(id, it)| id.len() + it.len() + 1);
        if cost.sum::<usize>() >= 1000 {
            return None;
        }
        let spell = |(id, property): &Name<'_>| format!("{id}.{property}").trim_matches('.').into();
        let mut names: Vec<String> = self.by_name.keys().map(spell).collect();
        names.sort_unstable();
        suggestion(name, names.iter().map(String::as_str))
    }
}

impl<'e> From<&'e Element<'e>> for Definition<'e> {
    fn from(element: &'e Element<'e>) -> Self {
        match element.attribute("value").filter(|_| element.is("value")) {
            Some(value) => Self::Text(&value.value),
            None => Self::Element(element),
        }
    }
}

/// The expansion of one schedule or value, which may be no larger than a schedule.
struct Expansion<'d, 'e> {
    definitions: &'d Definitions<'e>,
    bytes_left: usize,
}

impl<'d, 'e> Expansion<'d, 'e> {
    fn new(definitions: &'d Definitions<'e>) -> Self {
        Self {
            definitions,
            bytes_left: MAX_SCHEDULE_BYTES,
        }
    }

    fn spend(&mut self, bytes: usize, span: &Range<usize>) -> Result<(), Error> {
        self.bytes_left = self.bytes_left.checked_sub(bytes).ok_or_else(|| {
            let limit = MAX_SCHEDULE_BYTES / 1024;
            let message = format!("with its references, this is larger than {limit} KiB");
            Error::new(ErrorKind::Limit, span.clone(), message)
        })?;
        self.definitions.spend(bytes, span)
    }

    fn element(&mut self, element: &'e Element<'e>, depth: usize) -> Result<Element<'e>, Error> {
        if depth > MAX_DEPTH {
            return Err(element
                .too_deep()
                .with_help("does a schedule refer to itself?"));
        }
        self.spend(element.name.len() + element.text.len() + 3, &element.span)?;
        if let Some(reference) = element.attribute("value").filter(|_| element.is("value")) {
            return self.element(self.definitions.target(reference)?, depth + 1);
        }
        let attributes = element.attributes.iter().map(|it| self.attribute(it));
        let attributes = attributes.collect::<Result<_, _>>()?;
        let children = element
            .children
            .iter()
            .map(|it| self.element(it, depth + 1));
        Ok(Element {
            attributes,
            children: children.collect::<Result<_, _>>()?,
            span: element.span.clone(),
            text: element.text.clone(),
            ..*element
        })
    }

    fn attribute(&mut self, attribute: &Attribute<'e>) -> Result<Attribute<'e>, Error> {
        self.spend(attribute.name.len(), &attribute.span)?;
        Ok(Attribute {
            value: self.text(&attribute.value, &attribute.span, 1)?.into(),
            ..attribute.clone()
        })
    }

    fn text(&mut self, text: &str, span: &Range<usize>, depth: usize) -> Result<String, Error> {
        if depth > MAX_DEPTH {
            return Err(circular(span));
        }
        self.spend(text.len(), span)?;
        let refuse = |message: String| Error::new(ErrorKind::Syntax, span.clone(), message);
        let mut expanded = String::new();
        let mut rest = text;
        while let Some((before, reference)) = rest.split_once("${") {
            expanded += before;
            // `$${` is how Oddjob writes a plain `${`.
            if before.ends_with('$') {
                expanded.push('{');
                rest = reference;
                continue;
            }
            let closed = reference.split_once('}');
            let (name, after) = closed.ok_or_else(|| refuse("`${` is never closed".into()))?;
            let Definition::Text(value) = self.definitions.find(name, span)? else {
                return Err(refuse(format!(
                    "`${{{name}}}` is an element, but text is needed here"
                )));
            };
            expanded += &self.text(value, span, depth + 1)?;
            rest = after;
        }
        Ok(expanded + rest)
    }
}

fn circular(span: &Range<usize>) -> Error {
    let message = format!("references may be nested at most {MAX_DEPTH} deep");
    Error::new(ErrorKind::Limit, span.clone(), message).with_help("does one refer to itself?")
}
