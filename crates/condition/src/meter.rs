//! Bounding the memory of an evaluation, and letting it be stopped between any two operations.
//!
//! The `cel` crate counts only iterations, and `x.map(a, [a, a])` doubles its memory with one. So a
//! call to the meter is put around each node that copies a value, or that may take long.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use cel::common::ast::operators::{ADD, EQUALS, IN, NOT_EQUALS};
use cel::common::ast::{CallExpr, EntryExpr, Expr};
use cel::common::types::{CelBytes, CelList, CelMap, CelString, DYN_TYPE};
use cel::common::value::{CowVal, Val};
use cel::{DeclarationError, Env, ExecutionError, IdedExpr};

use crate::inspect::is_operator;
use crate::patterns;

pub(crate) const MAX_BYTES: usize = 128 << 20;

/// About what a value takes, apart from its text and its members.
pub(crate) const VALUE_BYTES: usize = 48;

/// No expression can name these.
const COPIED: &str = "@copied";
const WATCHED: &str = "@watched";
const MATCHES: &str = "@matches";

pub(crate) struct Meter {
    used: AtomicUsize,
    stop: Arc<AtomicBool>,
}

impl Meter {
    pub(crate) fn new(stop: Arc<AtomicBool>) -> Self {
        let used = AtomicUsize::new(0);
        Self { used, stop }
    }

    pub(crate) fn is_spent(&self) -> bool {
        self.used.load(Ordering::Relaxed) > MAX_BYTES
    }

    pub(crate) fn must_stop(&self) -> bool {
        self.is_spent() || self.stop.load(Ordering::Relaxed)
    }

    /// Memory is never given back, so this bounds the time spent on copies too.
    pub(crate) fn charge(&self, bytes: usize) -> Result<(), ExecutionError> {
        self.used.fetch_add(bytes, Ordering::Relaxed);
        match self.must_stop() {
            true => Err(ExecutionError::Interrupted),
            false => Ok(()),
        }
    }

    /// Adds the functions that [`instrument`] calls.
    pub(crate) fn install(self: &Arc<Self>, env: &mut Env) -> Result<(), DeclarationError> {
        for name in [COPIED, WATCHED] {
            let meter = self.clone();
            env.add_overload_with(name, name, vec![DYN_TYPE], move |args| {
                meter.pass_on(args, name == COPIED)
            })?;
        }
        env.add_overload_with(
            MATCHES,
            MATCHES,
            vec![DYN_TYPE, DYN_TYPE],
            patterns::matches,
        )
    }

    fn pass_on<'b, 'v>(
        &self,
        mut args: Vec<CowVal<'b, 'v>>,
        is_copied: bool,
    ) -> Result<CowVal<'b, 'v>, ExecutionError> {
        let value = args.pop().ok_or(ExecutionError::MissingArgumentOrTarget)?;
        self.charge(if is_copied { weight(&*value) } else { 0 })?;
        Ok(value)
    }
}

fn weight(value: &dyn Val) -> usize {
    let inner = if let Some(text) = value.downcast_ref::<CelString<'_>>() {
        text.inner().len()
    } else if let Some(bytes) = value.downcast_ref::<CelBytes<'_>>() {
        bytes.inner().len()
    } else if let Some(list) = value.downcast_ref::<CelList<'_>>() {
        list.inner().iter().map(|it| weight(&**it)).sum()
    } else if let Some(map) = value.downcast_ref::<CelMap<'_>>() {
        let entries = map.inner().iter();
        entries
            .map(|(key, it)| weight(key.inner()) + weight(&**it))
            .sum()
    } else {
        0
    };
    VALUE_BYTES + inner
}

fn wrap(node: &mut IdedExpr, function: &str) {
    let inner = std::mem::take(node);
    node.id = inner.id;
    node.expr = Expr::Call(CallExpr {
        func_name: function.into(),
        target: None,
        args: vec![inner],
    });
}

fn instrument_copy(node: &mut IdedExpr) {
    instrument(node);
    wrap(node, COPIED);
}

pub(crate) fn instrument(node: &mut IdedExpr) {
    match &mut node.expr {
        Expr::Select(select) => instrument(&mut select.operand),
        Expr::List(list) => list.elements.iter_mut().for_each(instrument_copy),
        Expr::Map(map) => {
            for entry in &mut map.entries {
                if let EntryExpr::MapEntry(entry) = &mut entry.expr {
                    instrument_copy(&mut entry.key);
                    instrument_copy(&mut entry.value);
                }
            }
        }
        Expr::Comprehension(each) => {
            instrument(&mut each.iter_range);
            instrument(&mut each.loop_step);
        }
        Expr::Call(call) => {
            let operands = call.target.as_deref_mut().into_iter();
            operands.chain(&mut call.args).for_each(instrument);
            // A macro adds to its result in place, provided that the addition keeps its shape.
            let first = call.args.first().map(|it| &it.expr);
            let is_of_macro = matches!(first, Some(Expr::Ident(name)) if name.starts_with('@'));
            let function = match call.func_name.trim_start_matches('.') {
                ADD if !is_of_macro => COPIED,
                "string" | "bytes" | "dyn" => COPIED,
                patterns::NAME => {
                    call.args.splice(..0, call.target.take().map(|it| *it));
                    call.func_name = MATCHES.into();
                    WATCHED
                }
                EQUALS | NOT_EQUALS | IN => WATCHED,
                name if is_operator(name) => return,
                _ => WATCHED,
            };
            wrap(node, function);
        }
        Expr::Ident(_) | Expr::Literal(_) | Expr::Struct(_) | Expr::Unspecified => {}
    }
}
