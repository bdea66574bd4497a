//! What an expression names, and the mistakes that show without its variables.

use std::sync::LazyLock;

use cel::common::ast::operators::{
    CONDITIONAL, EQUALS, GREATER, GREATER_EQUALS, IN, INDEX, LESS, LESS_EQUALS, LOGICAL_AND,
    LOGICAL_NOT, LOGICAL_OR, NOT_EQUALS,
};
use cel::common::ast::{CallExpr, EntryExpr, Expr, LiteralValue, SourceInfo};
use cel::{Env, IdedExpr};

use crate::syntax::{parse, standard_library, token_at};
use crate::{Mistake, Reference, Sort, Word, patterns};

/// Each holds a copy of its element.
const MAX_NESTED_LOOPS: usize = 4;

static LIBRARY: LazyLock<Env> = LazyLock::new(standard_library);

pub(crate) fn references(text: &str) -> Result<Vec<Reference>, Mistake> {
    let (root, places) = parse(text)?;
    let is_value = match &root.expr {
        Expr::Literal(value) => !matches!(value, LiteralValue::Boolean(_)),
        other => matches!(other, Expr::List(_) | Expr::Map(_)),
    };
    if is_value {
        let message = "expected an expression that is true or false, found a plain value";
        return Err(Mistake::new(message, 0..text.len()));
    }
    let mut inspector = Inspector {
        text,
        places: &places,
        loops: Vec::new(),
        found: Vec::new(),
    };
    inspector.visit_as(&root, Some(Sort::Boolean))?;
    Ok(inspector.found)
}

struct Inspector<'a> {
    text: &'a str,
    places: &'a SourceInfo,
    /// The variables of each macro that the node stands in.
    loops: Vec<[&'a str; 2]>,
    found: Vec<Reference>,
}

fn string_of(node: &IdedExpr) -> Option<&str> {
    match &node.expr {
        Expr::Literal(LiteralValue::String(text)) => Some(text.inner()),
        _ => None,
    }
}

fn sort_of(node: &IdedExpr) -> Option<Sort> {
    match &node.expr {
        Expr::Literal(LiteralValue::Boolean(_)) => Some(Sort::Boolean),
        Expr::Literal(LiteralValue::Int(_) | LiteralValue::UInt(_) | LiteralValue::Double(_)) => {
            Some(Sort::Number)
        }
        Expr::Literal(LiteralValue::String(_)) => Some(Sort::String),
        _ => None,
    }
}

/// What the argument at `index` must be, as far as the operator and its other argument show.
fn sort_of_argument(call: &CallExpr, index: usize) -> Option<Sort> {
    match (call.func_name.as_str(), &call.args[..], index) {
        (LOGICAL_AND | LOGICAL_OR | LOGICAL_NOT, ..) | (CONDITIONAL, _, 0) => Some(Sort::Boolean),
        (EQUALS | NOT_EQUALS | LESS | LESS_EQUALS | GREATER | GREATER_EQUALS, [left, right], _) => {
            sort_of(if index == 0 { right } else { left })
        }
        (IN, [_, among], 0) => {
            let Expr::List(list) = &among.expr else {
                return None;
            };
            let first = sort_of(list.elements.first()?);
            first.filter(|_| list.elements.iter().all(|it| sort_of(it) == first))
        }
        _ => None,
    }
}

impl<'a> Inspector<'a> {
    fn start_of(&self, node: &IdedExpr) -> usize {
        let start = self.places.offset_for(node.id).map_or(0, |it| it.0);
        self.text.floor_char_boundary(start as usize)
    }

    /// `text`, where it first stands from the byte `from` on.
    fn word(&self, text: &str, from: usize) -> Word {
        let span = match self.text[from..].find(text) {
            Some(at) => from + at..from + at + text.len(),
            None => token_at(self.text, from),
        };
        let text = text.into();
        Word { text, span }
    }

    /// The variable and the keys that a node consists of, if that is all.
    fn path(&self, node: &IdedExpr) -> Option<Vec<Word>> {
        let (operand, key) = match &node.expr {
            Expr::Ident(name) => {
                let is_own = self.loops.iter().any(|it| it.contains(&name.as_str()));
                let is_type = LIBRARY.types().find_type(name).is_some();
                let word = self.word(name.trim_start_matches('.'), self.start_of(node));
                return (!is_own && !is_type).then(|| vec![word]);
            }
            Expr::Select(select) => (&*select.operand, select.field.as_str()),
            Expr::Call(call) if call.func_name == INDEX => {
                (call.args.first()?, string_of(call.args.get(1)?)?)
            }
            _ => return None,
        };
        let mut path = self.path(operand)?;
        path.push(self.word(key, path.last()?.span.end));
        Some(path)
    }

    fn visit(&mut self, node: &'a IdedExpr) -> Result<(), Mistake> {
        self.visit_as(node, None)
    }

    fn visit_as(&mut self, node: &'a IdedExpr, sort: Option<Sort>) -> Result<(), Mistake> {
        if let Some(path) = self.path(node) {
            let is_has = matches!(&node.expr, Expr::Select(select) if select.test);
            self.found.push(Reference {
                path,
                compared_with: None,
                taken_for: sort.filter(|_| !is_has),
            });
            return Ok(());
        }
        let here = token_at(self.text, self.start_of(node));
        match &node.expr {
            Expr::Ident(_) | Expr::Literal(_) => Ok(()),
            Expr::Select(select) => self.visit(&select.operand),
            Expr::List(list) => list.elements.iter().try_for_each(|it| self.visit(it)),
            Expr::Map(map) => map.entries.iter().try_for_each(|entry| match &entry.expr {
                EntryExpr::MapEntry(entry) => self.visit(&entry.key).and(self.visit(&entry.value)),
                EntryExpr::StructField(field) => self.visit(&field.value),
            }),
            Expr::Call(call) => self.call(node, call),
            Expr::Comprehension(_) if self.loops.len() == MAX_NESTED_LOOPS => {
                let message =
                    format!("at most {MAX_NESTED_LOOPS} loops may stand inside each other");
                Err(Mistake::new(message, here))
            }
            Expr::Comprehension(each) => {
                self.visit(&each.iter_range)?;
                self.loops
                    .push([each.iter_var.as_str(), each.accu_var.as_str()]);
                self.visit(&each.loop_step)?;
                self.loops.pop();
                Ok(())
            }
            Expr::Struct(_) | Expr::Unspecified => Err(Mistake::new(
                "there are no message types; write a map",
                here,
            )),
        }
    }

    fn call(&mut self, node: &IdedExpr, call: &'a CallExpr) -> Result<(), Mistake> {
        let name = call.func_name.as_str();
        if let ([left, right], EQUALS | NOT_EQUALS) = (&call.args[..], name) {
            for (one, other) in [(left, right), (right, left)] {
                if let Some((path, text)) = self.path(one).zip(string_of(other)) {
                    let compared_with = Some(self.word(text, self.start_of(other)));
                    self.found.push(Reference {
                        path,
                        compared_with,
                        taken_for: Some(Sort::String),
                    });
                    return Ok(());
                }
            }
        }
        call.target.iter().try_for_each(|it| self.visit(it))?;
        for (index, argument) in call.args.iter().enumerate() {
            self.visit_as(argument, sort_of_argument(call, index))?;
        }
        if !is_operator(name) {
            self.check_function(node, call)?;
        }
        if let Some(last) = call.args.last().filter(|_| name == patterns::NAME)
            && let Some(Err(message)) = string_of(last).map(patterns::compile)
        {
            let pattern = self.word(string_of(last).unwrap_or_default(), self.start_of(last));
            return Err(Mistake::new(message, pattern.span));
        }
        Ok(())
    }

    fn check_function(&self, node: &IdedExpr, call: &CallExpr) -> Result<(), Mistake> {
        let (name, is_member) = (call.func_name.as_str(), call.target.is_some());
        let count = call.args.len() + usize::from(is_member);
        let (message, help) = match LIBRARY.function(name) {
            Some(function) => {
                let mut forms = function.overloads();
                if forms
                    .any(|it| (it.is_member_function(), it.arg_types().len()) == (is_member, count))
                {
                    return Ok(());
                }
                let help = "a conversion is written `int(x)`, and a test `x.contains(y)`";
                (
                    format!("`{name}` cannot be called with these arguments"),
                    help,
                )
            }
            None => (
                format!("unknown function `{name}`"),
                "CEL has `size`, `contains`, `startsWith`, `endsWith`, `matches`, `has(a.b)`, `list.exists(x, …)` and conversions such as `int`",
            ),
        };
        // A call's own place is its parenthesis.
        let opening = token_at(self.text, self.start_of(node));
        let span = (self.text[..opening.end].rfind(name)).map_or(opening, |at| at..at + name.len());
        Err(Mistake {
            help: Some(help.into()),
            ..Mistake::new(message, span)
        })
    }
}

/// Whether no user could call a function of this name.
pub(crate) fn is_operator(name: &str) -> bool {
    !name
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "_.".contains(c))
}
