//! The requests and answers of Tocsin's REST API, and their wording. This crate is internal to Tocsin.
//!
//! The service fills these types, the server sends them, and the client reads them. The OpenAPI
//! document is derived from them, so their doc comments are written for the API's users. A request
//! refuses unknown keys; an answer does not, so that a client can read a newer server's.

mod backfill;
mod events;
mod files;
mod graph;
mod jobs;
mod maintenance;
mod page;
mod previews;
mod problem;
mod recover;
mod runs;
mod servers;
mod status;
mod tokens;
pub mod words;
pub mod workers;

pub use backfill::*;
pub use events::*;
pub use files::*;
pub use graph::*;
pub use jobs::*;
pub use maintenance::*;
pub use page::*;
pub use previews::*;
pub use problem::*;
pub use recover::*;
pub use runs::*;
pub use servers::*;
pub use status::*;
pub use tocsin_engine::{Attempt, Run, StepRecord};
pub use tokens::*;
