//! XML as a tree that remembers where each part stood.
//!
//! Prefixes need no declaration, since schedules are usually cut from a larger file.

use std::borrow::Cow;
use std::collections::HashSet;
use std::ops::Range;

use xmlparser::{ElementEnd, Reference, Stream, Token, Tokenizer};

use crate::suggest::quoted;
use crate::{Error, ErrorKind};

pub(super) const MAX_DEPTH: usize = 64;

#[derive(Clone, Debug)]
pub(super) struct Element<'a> {
    pub(super) prefix: &'a str,
    pub(super) name: &'a str,
    /// The start tag.
    pub(super) span: Range<usize>,
    pub(super) attributes: Vec<Attribute<'a>>,
    pub(super) children: Vec<Element<'a>>,
    /// Empty if there is only white space.
    pub(super) text: String,
}

#[derive(Clone, Debug)]
pub(super) struct Attribute<'a> {
    pub(super) name: &'a str,
    pub(super) name_span: Range<usize>,
    pub(super) value: Cow<'a, str>,
    /// The value, without its quotes.
    pub(super) span: Range<usize>,
}

impl<'a> Element<'a> {
    pub(super) fn is(&self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(name)
    }

    pub(super) fn attribute(&self, name: &str) -> Option<&Attribute<'a>> {
        let mut attributes = self.attributes.iter();
        attributes.find(|attribute| attribute.name.eq_ignore_ascii_case(name))
    }

    pub(super) fn child(&self, name: &str) -> Option<&Self> {
        self.children.iter().find(|child| child.is(name))
    }

    /// Visits this element and all below it, in document order.
    pub(super) fn walk<'e>(&'e self, visit: &mut impl FnMut(&'e Self)) {
        visit(self);
        for child in &self.children {
            child.walk(visit);
        }
    }

    pub(super) fn error(&self, kind: ErrorKind, message: impl Into<String>) -> Error {
        Error::new(kind, self.span.clone(), message)
    }

    pub(super) fn too_deep(&self) -> Error {
        let message = format!("XML may be nested at most {MAX_DEPTH} deep");
        self.error(ErrorKind::Limit, message)
    }
}

impl Attribute<'_> {
    pub(super) fn error(&self, kind: ErrorKind, message: impl Into<String>) -> Error {
        Error::new(kind, self.span.clone(), message)
    }
}

/// Reads a document's root element.
pub(super) fn parse(text: &str) -> Result<Element<'_>, Error> {
    // A declaration must come first, but an indented string in a jobs file begins with spaces.
    let body = text.trim_start_matches(['\u{feff}', ' ', '\t', '\r', '\n']);
    let mut tree = Tree {
        offset: text.len() - body.len(),
        ..Tree::default()
    };
    let mut read = tree.offset;
    for token in Tokenizer::from(body) {
        let token = token.map_err(|_| tree.malformed(text, read))?;
        read = tree.offset + token.span().end();
        tree.take(token)?;
    }
    if let Some(open) = tree.open.last() {
        let message = format!("`<{}>` is never closed", qualified(open.prefix, open.name));
        return Err(open.error(ErrorKind::Syntax, message));
    }
    let message = "expected an XML element, such as `<schedules:daily at=\"09:00\"/>`";
    tree.root
        .ok_or_else(|| Error::new(ErrorKind::Syntax, read..read, message))
}

#[derive(Default)]
struct Tree<'a> {
    offset: usize,
    open: Vec<Element<'a>>,
    in_tag: bool,
    root: Option<Element<'a>>,
}

impl<'a> Tree<'a> {
    fn take(&mut self, token: Token<'a>) -> Result<(), Error> {
        let offset = self.offset;
        let place = |range: Range<usize>| range.start + offset..range.end + offset;
        let span = place(token.span().range());
        match (token, self.open.last_mut()) {
            (Token::ElementStart { prefix, local, .. }, _) => {
                let element = Element {
                    prefix: prefix.as_str(),
                    name: local.as_str(),
                    span,
                    attributes: Vec::new(),
                    children: Vec::new(),
                    text: String::new(),
                };
                if self.open.len() == MAX_DEPTH {
                    return Err(element.too_deep());
                }
                self.open.push(element);
                self.in_tag = true;
            }
            (
                Token::Attribute {
                    prefix,
                    local,
                    value,
                    ..
                },
                Some(element),
            ) if prefix.is_empty() && local.as_str() != "xmlns" => {
                let span = place(value.range());
                element.attributes.push(Attribute {
                    name: local.as_str(),
                    name_span: place(local.range()),
                    value: unescape(value.as_str(), span.start)?,
                    span,
                });
            }
            (
                Token::ElementEnd {
                    end: ElementEnd::Close(prefix, name),
                    ..
                },
                _,
            ) => {
                self.check_end_tag(prefix.as_str(), name.as_str(), span)?;
                self.close();
            }
            (Token::ElementEnd { end, .. }, Some(element)) => {
                element.span.end = span.end;
                self.in_tag = false;
                refuse_repeats(&element.attributes)?;
                if end == ElementEnd::Empty {
                    self.close();
                }
            }
            (Token::Text { text }, Some(element)) => {
                element.text += &unescape(text.as_str(), span.start)?;
            }
            (Token::Cdata { text, .. }, Some(element)) => element.text += text.as_str(),
            (Token::EntityDeclaration { .. }, _) => {
                let message = "XML entities cannot be declared";
                return Err(Error::new(ErrorKind::Unsupported, span, message)
                    .with_help("define the value in `<variables>`, and refer to it with `${…}`"));
            }
            _ => {}
        }
        Ok(())
    }

    fn close(&mut self) {
        let Some(mut element) = self.open.pop() else {
            return;
        };
        element.text = element.text.trim().replace("\r\n", "\n");
        element.attributes.shrink_to_fit();
        element.children.shrink_to_fit();
        match self.open.last_mut() {
            Some(parent) => parent.children.push(element),
            None => self.root = Some(element),
        }
    }

    fn check_end_tag(&self, prefix: &str, name: &str, span: Range<usize>) -> Result<(), Error> {
        let closes = |open: &Element<'_>| (open.prefix, open.name) == (prefix, name);
        let Some((open, outer)) = self.open.split_last().filter(|(open, _)| !closes(open)) else {
            return Ok(());
        };
        let expected = qualified(open.prefix, open.name);
        let mismatch = format!(
            "expected `</{expected}>`, found `</{}>`",
            qualified(prefix, name)
        );
        if !outer.iter().any(closes) {
            return Err(Error::new(ErrorKind::Syntax, span, mismatch));
        }
        let message = format!("`<{expected}>` is never closed: {mismatch}");
        let help = if outer.last().is_some_and(|parent| parent.name == open.name) {
            format!("did you mean `</{expected}>` here?")
        } else {
            "end the tag with `/>`, or add its end tag".into()
        };
        Err(open.error(ErrorKind::Syntax, message).with_help(help))
    }

    /// Points at the word that follows the last good token.
    fn malformed(&self, text: &str, read: usize) -> Error {
        let rest = text[read..].trim_start();
        let start = text.len() - rest.len();
        let word = rest.split(char::is_whitespace).next().unwrap_or_default();
        let expected = match (self.in_tag, &self.root) {
            (true, _) => "`name=\"value\"`, `>` or `/>`",
            (false, Some(_)) => "nothing after the outermost element",
            (false, None) => "an XML tag",
        };
        let message = format!("expected {expected}, found {}", quoted(word));
        Error::new(ErrorKind::Syntax, start..start + word.len(), message)
    }
}

fn qualified(prefix: &str, name: &str) -> String {
    match prefix {
        "" => name.into(),
        _ => format!("{prefix}:{name}"),
    }
}

fn refuse_repeats(attributes: &[Attribute<'_>]) -> Result<(), Error> {
    let mut seen = HashSet::new();
    let mut attributes = attributes.iter();
    match attributes.find(|attribute| !seen.insert(attribute.name.to_ascii_lowercase())) {
        Some(repeat) => {
            let message = format!("`{}` is given twice", repeat.name);
            Err(Error::new(
                ErrorKind::Conflict,
                repeat.name_span.clone(),
                message,
            ))
        }
        None => Ok(()),
    }
}

fn unescape(raw: &str, offset: usize) -> Result<Cow<'_, str>, Error> {
    if !raw.contains('&') {
        return Ok(raw.into());
    }
    let mut plain = String::new();
    let mut rest = raw;
    while let Some(ampersand) = rest.find('&') {
        plain += &rest[..ampersand];
        rest = &rest[ampersand..];
        let mut stream = Stream::from(rest);
        let Ok(Reference::Char(character)) = stream.consume_reference() else {
            let at = offset + raw.len() - rest.len();
            let message = "expected `&amp;`, `&lt;`, `&gt;`, `&quot;`, `&apos;` or `&#number;`";
            return Err(Error::new(ErrorKind::Syntax, at..at + 1, message)
                .with_help("write a plain `&` as `&amp;`"));
        };
        plain.push(character);
        rest = &rest[stream.pos()..];
    }
    Ok((plain + rest).into())
}

/// Writes text so that it can stand between double quotes.
pub(super) fn escape(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('"', "&quot;")
}
