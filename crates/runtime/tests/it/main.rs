//! The scheduler, its engine and its store together, on a virtual clock.

mod clock;
mod foreground;
mod logs;
mod retry;
mod world;
