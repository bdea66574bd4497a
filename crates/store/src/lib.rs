//! Tocsin's jobs, runs and logs, behind one storage contract.
//! This crate is internal to Tocsin.
//!
//! The contract is [`Reader`] and [`Writer`]. Their SQL is written once, over a driver that only
//! binds values and returns rows. A job's cursor and its runs change in one version-checked
//! transaction, and what [`Store::write`] has returned is on disk.
//!
//! The PostgreSQL driver is behind the Cargo feature `postgres`.

mod after;
mod alerts;
mod backup;
mod batch;
mod calendars;
mod changes;
mod checkpoints;
mod claims;
mod clock;
mod copy;
mod damage;
mod deadlines;
mod definitions;
mod driver;
mod error;
mod events;
mod expiry;
mod failures;
mod files;
mod gauges;
mod history;
mod jobs;
mod labels;
mod leases;
mod loads;
mod logs;
mod losses;
mod lost_workers;
mod maintenance;
mod marks;
mod nodes;
mod notifiers;
mod outputs;
mod overview;
mod owners;
#[cfg_attr(not(feature = "postgres"), path = "no_postgres.rs")]
mod postgres;
mod prune;
mod receipts;
mod renames;
mod run_parts;
mod runs;
mod schema;
mod search;
mod sessions;
mod settings;
mod signals;
mod slots;
mod sqlite;
mod store;
mod tags;
mod tokens;
mod variables;
mod versions;
mod watchers;
mod work;
mod workers;

pub use alerts::{ALERT_PACE, ALERTS_KEPT, Parcel};
pub use backup::back_up;
pub use changes::JobChanges;
pub use checkpoints::MAX_CHECKPOINT_BYTES;
pub use claims::{Claim, ClaimVersion, Claims, Holders, ReadyQueue, Seeker, WaitingJob};
pub use copy::{CopiedTable, CopyProgress, Location, copy};
pub use error::Error;
pub use failures::{OPEN_FAILURES_KEPT, OpenFailure, Recovery};
pub use files::{FileCursor, FileFilter, StoredFile};
pub use gauges::{JobGauge, PoolGauge};
pub use history::{RunCursor, RunFilter};
pub use jobs::{JobFilter, StoredJob};
pub use labels::{LabelGroup, Lack, Needs, Takers};
pub use leases::{Fence, LeaseConnection, Outdated, Renewal};
pub use loads::{JobEdit, JobEdits, Load, LoadState, StagedEdit};
pub use logs::LogChunk;
pub use losses::Loss;
pub use lost_workers::{LostWorker, WorkerFate};
pub use marks::RunMark;
pub use nodes::{NewNode, Node, NodeId};
pub use owners::{Named, Owner};
pub use postgres::PostgresOptions;
pub use receipts::Receipt;
pub use renames::Renamed;
pub use search::{JobSearch, JobsThat};
pub use signals::Signal;
pub use slots::{Room, Slot};
pub use store::{Reader, Store, Writer};
pub use tags::Tag;
pub use tocsin_api::{Delivery, DeliveryState, Grant, Role, Token};
pub use tocsin_engine::{Definition, Origin, fold_tag};
pub use watchers::{LastFinding, WatchClaim, Watcher};
pub use work::Work;
pub use workers::{Abilities, ClaimState, FoundWorker, Silence, Worker, WorkerClaim, WorkerNews};

/// The result of a store operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;
