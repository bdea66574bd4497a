//! Tests of the public interface.

mod diagnostic;
mod source;
