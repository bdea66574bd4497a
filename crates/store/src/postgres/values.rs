//! The store's statements and values, as PostgreSQL takes and gives them.

use std::borrow::Cow;

use bytes::BytesMut;
use tokio_postgres::Row;
use tokio_postgres::types::{FromSql, IsNull, ToSql, Type, to_sql_checked};

use crate::driver::Value;
use crate::{Error, Result};

type Failure = Box<dyn std::error::Error + Send + Sync>;

/// Turns `?1` into `$1`, but not within quotes.
pub(super) fn placeholders(sql: &str) -> String {
    let mut quoted = false;
    let translate = |character| {
        quoted ^= character == '\'';
        match character {
            '?' if !quoted => '$',
            other => other,
        }
    };
    sql.chars().map(translate).collect()
}

/// The database works out the type of a null from where it stands.
pub(super) fn types(params: &[Value<'_>]) -> Vec<Type> {
    let of = |value: &Value<'_>| match value {
        Value::Null => Type::UNKNOWN,
        Value::Integer(_) => Type::INT8,
        Value::Text(_) => Type::TEXT,
        Value::Bytes(_) => Type::BYTEA,
        Value::Integers(_) => Type::INT8_ARRAY,
        Value::Texts(_) => Type::TEXT_ARRAY,
    };
    params.iter().map(of).collect()
}

pub(super) fn read(row: &Row) -> Result<Vec<Value<'_>>> {
    (0..row.len())
        .map(|column| row.try_get(column))
        .collect::<Result<_, _>>()
        .map_err(|error| Error::Unreadable(super::link::with_causes(&error)))
}

/// PostgreSQL's text cannot hold NUL. This way of writing it loses nothing, and keeps the order.
fn escape(text: &str) -> Cow<'_, str> {
    if text.bytes().min().is_some_and(|least| least <= 1) {
        let text = text.replace('\x01', "\x01\x02");
        text.replace('\0', "\x01\x01").into()
    } else {
        text.into()
    }
}

fn unescape(text: &str) -> Cow<'_, str> {
    if text.contains('\x01') {
        let text = text.replace("\x01\x01", "\0");
        text.replace("\x01\x02", "\x01").into()
    } else {
        text.into()
    }
}

impl ToSql for Value<'_> {
    fn to_sql(&self, kind: &Type, out: &mut BytesMut) -> Result<IsNull, Failure> {
        match self {
            Self::Null => Ok(IsNull::Yes),
            Self::Integer(number) if *kind == Type::INT4 => {
                i32::try_from(*number)?.to_sql(kind, out)
            }
            Self::Integer(number) => number.to_sql_checked(kind, out),
            Self::Text(text) => escape(text).to_sql_checked(kind, out),
            Self::Bytes(bytes) => bytes.to_sql_checked(kind, out),
            Self::Integers(numbers) => numbers.to_sql_checked(kind, out),
            Self::Texts(texts) => {
                let escaped = texts.iter().map(|text| text.as_deref().map(escape));
                escaped.collect::<Vec<_>>().to_sql_checked(kind, out)
            }
        }
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

impl<'a> FromSql<'a> for Value<'a> {
    fn from_sql(kind: &Type, raw: &'a [u8]) -> Result<Self, Failure> {
        Ok(match *kind {
            Type::INT8 => i64::from_sql(kind, raw)?.into(),
            Type::INT4 => i32::from_sql(kind, raw)?.into(),
            Type::INT2 => i32::from(i16::from_sql(kind, raw)?).into(),
            Type::BOOL => bool::from_sql(kind, raw)?.into(),
            Type::BYTEA => raw.into(),
            Type::VOID => Self::Null,
            _ if <&str as FromSql>::accepts(kind) => Self::Text(unescape(str::from_utf8(raw)?)),
            _ => return Err(format!("expected an integer, text or bytes, found {kind}").into()),
        })
    }

    fn from_sql_null(_: &Type) -> Result<Self, Failure> {
        Ok(Self::Null)
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escaping_keeps_every_text_and_their_order() {
        let alphabet = ["", "\0", "\x01", "\x02", "a"];
        let mut texts = vec![String::new()];
        for _ in 0..5 {
            let longer = texts
                .iter()
                .flat_map(|text| alphabet.map(|end| format!("{text}{end}")));
            texts = longer.collect();
        }
        texts.sort();
        for text in &texts {
            assert!(!escape(text).contains('\0'));
            assert_eq!(unescape(&escape(text)), *text);
        }
        assert!(texts.iter().map(|text| escape(text)).is_sorted());
    }

    #[test]
    fn a_question_mark_within_quotes_is_no_parameter() {
        assert_eq!(
            placeholders("?1 = 'it''s ?' OR ?12"),
            "$1 = 'it''s ?' OR $12"
        );
    }
}
