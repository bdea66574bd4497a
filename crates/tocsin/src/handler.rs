//! The program's own functions, as the actions of jobs and steps.

pub(crate) mod attempt;
mod names;
mod permanent;
mod run;

use std::collections::BTreeMap;
use std::error::Error;
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;
use tocsin_engine::{Action, Ending};
use tocsin_worker::source::BoxFuture;
use tocsin_worker::{Context, Runner};
use tokio::runtime::Handle;

pub use self::permanent::Permanent;
pub use self::run::{Cancelled, Event, Run, RunError};

/// Any error that a handler may return. `?` makes one of any other error, and `.into()` of a text.
pub type BoxError = Box<dyn Error + Send + Sync>;

/// An async function that takes a [`Run`] and returns `Result<T, E>`.
///
/// Every such function and closure has this trait, if `T` is [`Serialize`] and `E` converts into a
/// [`BoxError`], as every error type and `String` do. `F` is its future.
///
/// | It | The attempt |
/// |---|---|
/// | Returns `Ok(output)` | Succeeds. The output is stored as JSON |
/// | Returns an output of more than 1 MiB | Succeeds, and its record says that the output was not kept. In a `Worker` it fails, and is not retried |
/// | Returns an output that JSON cannot hold | Fails, and is not retried, since its work is done |
/// | Returns `Err(error)` | Fails, with the first 1,000 bytes of the error and its sources. The log has all |
/// | Returns a [`Permanent`] error, or a [`RunError::WrongType`] | Fails in the same way, and is not retried |
/// | Panics | Fails, with the panic's message. No other attempt is affected |
///
/// Each attempt is a Tokio task, so a handler must not block its thread.
///
/// ```
/// use tocsin::{BoxError, Run, Scheduler};
///
/// async fn count_lines(run: Run) -> Result<usize, BoxError> {
///     let text: String = run.payload()?;
///     Ok(text.lines().count())
/// }
///
/// let greeting = String::from("hello");
/// let builder = Scheduler::builder()
///     .handler("count-lines", count_lines)
///     .handler("greet", move |run| {
///         let greeting = greeting.clone();
///         async move {
///             run.log(greeting);
///             Ok::<_, BoxError>(())
///         }
///     });
/// ```
pub trait Handler<F>: Fn(Run) -> F + Send + Sync + 'static + sealed::Start<F> {}

impl<H, F, T, E> Handler<F> for H
where
    H: Fn(Run) -> F + Send + Sync + 'static,
    F: Future<Output = Result<T, E>> + Send + 'static,
    T: Serialize,
    E: Into<BoxError>,
{
}

/// A handler's output as JSON or why it cannot be that, or else its error.
type Returned = Result<serde_json::Result<Value>, BoxError>;

mod sealed {
    use super::{BoxError, BoxFuture, Returned, Run, Serialize};

    /// Hides the types of a handler's future, output and error.
    pub trait Start<F> {
        fn start(&self, run: Run) -> BoxFuture<'static, Returned>;
    }

    impl<H, F, T, E> Start<F> for H
    where
        H: Fn(Run) -> F,
        F: Future<Output = Result<T, E>> + Send + 'static,
        T: Serialize,
        E: Into<BoxError>,
    {
        fn start(&self, run: Run) -> BoxFuture<'static, Returned> {
            let future = self(run);
            Box::pin(async { future.await.map(|it| to_json(&it)).map_err(Into::into) })
        }
    }

    /// It is read back at once, so that nothing is stored that could not be read later.
    pub(super) fn to_json(value: &impl Serialize) -> serde_json::Result<serde_json::Value> {
        let value = serde_json::to_value(value)?;
        tocsin_engine::TooDeep::check(&value).map_err(serde::ser::Error::custom)?;
        serde_json::from_str(&value.to_string())
    }
}

/// A handler of any type.
pub(crate) type Function = Arc<dyn Fn(Run) -> BoxFuture<'static, Returned> + Send + Sync>;

/// A program's handlers, by name.
#[derive(Clone, Default)]
pub(crate) struct Handlers(BTreeMap<String, Function>);

impl Handlers {
    /// Returns `false` if that replaced another of the same name.
    pub(crate) fn insert<F>(&mut self, name: impl Into<String>, handler: impl Handler<F>) -> bool {
        let function = Arc::new(move |run| handler.start(run));
        self.0.insert(name.into(), function).is_none()
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &String> {
        self.0.keys()
    }

    /// The labels of a process that has these handlers.
    pub(crate) fn labels(&self) -> impl Iterator<Item = String> {
        self.names()
            .map(|name| format!("{}{name}", Action::HANDLER_LABEL))
    }
}

impl Runner for Handlers {
    type Action = Function;

    fn select<'a>(&'a self, action: &'a Action) -> Option<&'a Function> {
        match action {
            Action::Handler(name) => self.0.get(name),
            _ => None,
        }
    }

    async fn run(&self, function: &Function, context: Context<'_>) -> Ending {
        attempt::run(function.clone(), context, &Handle::current(), None).await
    }
}
