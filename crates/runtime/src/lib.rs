//! The loop that joins Tocsin's clock, engine, store and actions.
