//! Tests of the public interface.

mod diagnostic;
mod manifest;
mod source;
