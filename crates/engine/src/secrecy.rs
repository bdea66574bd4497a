//! Which values are secret, as far as names and definitions tell.

mod definition;
mod held;
mod input;
mod names;
mod text;
mod tools;

pub(crate) use self::definition::held_secret;
pub use self::definition::{Written, hidden_at, hide_literals};
pub use self::names::{is_harmless, says_secret};
pub use self::text::{hide_in, secrets_in};

/// What stands in for a secret.
pub const HIDDEN: &str = "***";

/// A shorter value, such as a port or a flag, turns up inside other words by chance.
pub const SHORTEST_ANYWHERE: usize = 8;
