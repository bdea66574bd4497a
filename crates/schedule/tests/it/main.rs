//! Tests of the public interface.

mod cleo;
