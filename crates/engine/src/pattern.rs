//! The glob of a [`Watch`](crate::Watch), one part for each level of folders.

use std::ffi::OsStr;
use std::ops::Range;
use std::path::{Path, PathBuf};

use globset::{ErrorKind, GlobBuilder, GlobMatcher, GlobSet};

/// As long as a path may be.
const MAX_BYTES: usize = 4096;

/// A glob that has been read.
#[derive(Clone, Debug)]
pub struct Pattern {
    /// The folders before the first wildcard.
    pub folder: PathBuf,
    /// The rest. There is at least one, and the last names files.
    pub parts: Vec<PatternPart>,
}

/// What stands between two slashes.
#[derive(Clone, Debug)]
pub enum PatternPart {
    /// One name.
    Name(String),
    /// The names that a wildcard matches.
    Wildcard(Wildcard),
    /// `**`: any number of folders, or none.
    AnyDepth,
}

/// A part with `*`, `?`, `[…]` or `{…}`.
#[derive(Clone, Debug)]
pub struct Wildcard(GlobMatcher);

/// Why some text is not a glob.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct InvalidPattern {
    /// The faulty bytes.
    pub span: Range<usize>,
    /// What is wrong with them.
    pub message: String,
    /// The likely fix.
    pub help: &'static str,
}

impl Wildcard {
    /// As in a shell, a name that starts with a dot matches only a part that does.
    pub fn matches(&self, name: &OsStr) -> bool {
        (!name.as_encoded_bytes().starts_with(b".") || self.0.glob().glob().starts_with('.'))
            && self.0.is_match(name)
    }
}

impl Pattern {
    /// Reads `glob`, which starts at `base` unless it is absolute.
    pub fn parse(base: &Path, glob: &str) -> Result<Self, InvalidPattern> {
        const EXAMPLE: &str = "name the files, as in `outbox/*` or `outbox/*.edi`";
        let whole = |message: String| invalid(0..glob.len(), message, EXAMPLE);
        if glob.len() > MAX_BYTES {
            let found = glob.len();
            return Err(whole(format!(
                "expected a glob of at most {MAX_BYTES} bytes, found {found}"
            )));
        }
        if glob.contains('\0') {
            return Err(whole("expected a glob, found a NUL character".into()));
        }
        if matches!(glob.rsplit('/').next(), Some("" | "." | "..")) {
            return Err(whole(format!(
                "expected a glob of files, found the folder `{glob}`"
            )));
        }

        let mut folder = base.join(if glob.starts_with('/') { "/" } else { "" });
        let (mut parts, mut start) = (Vec::new(), 0);
        for text in glob.split('/') {
            let span = start..start + text.len();
            start = span.end + 1;
            match text {
                "" | "." => {}
                "**" => parts.push(PatternPart::AnyDepth),
                _ if text.contains(['*', '?', '[', '{', '}', '\\']) => {
                    parts.push(wildcard(text, span)?)
                }
                _ if parts.is_empty() && span.end < glob.len() => folder.push(text),
                _ => parts.push(PatternPart::Name(text.into())),
            }
        }
        if matches!(parts.last(), Some(PatternPart::AnyDepth)) {
            parts.push(wildcard("*", 0..0)?);
        }
        let folder = folder.components().collect();
        Ok(Self { folder, parts })
    }
}

fn wildcard(text: &str, span: Range<usize>) -> Result<PatternPart, InvalidPattern> {
    if text.contains("**") {
        let message = format!("expected `**` alone between slashes, found `{text}`");
        return Err(invalid(
            span,
            message,
            "for files at any depth, write `**/*.edi`",
        ));
    }
    let glob = GlobBuilder::new(text).empty_alternates(true).build();
    // `compile_matcher` panics where the glob's regex is refused, while a set reports it.
    match glob.and_then(|glob| GlobSet::new([&glob]).map(|_| glob)) {
        Ok(glob) => Ok(PatternPart::Wildcard(Wildcard(glob.compile_matcher()))),
        Err(error) => {
            let problem = match error.kind() {
                ErrorKind::TooManyNestedAlternates | ErrorKind::Regex(_) => {
                    let message = "expected a glob, found braces that nest too deeply".into();
                    return Err(invalid(span, message, "list the choices, as in `{a,b,c}`"));
                }
                ErrorKind::UnclosedClass => "a `[` without its `]`".into(),
                ErrorKind::UnclosedAlternates => "a `{` without its `}`".into(),
                ErrorKind::UnopenedAlternates => "a `}` without its `{`".into(),
                ErrorKind::InvalidRange(from, to) => format!("the backward range `{from}-{to}`"),
                other => other.to_string(),
            };
            Err(invalid(
                span,
                format!("expected a glob, found {problem}"),
                "brackets and braces cannot hold a `/`; for such a character itself, put `\\` before it",
            ))
        }
    }
}

fn invalid(span: Range<usize>, message: String, help: &'static str) -> InvalidPattern {
    InvalidPattern {
        span,
        message,
        help,
    }
}
