//! A job scheduler that speaks every schedule language.

fn main() {}
