//! Tests that run the real `tocsin` binary.

mod inspect;
mod support;
