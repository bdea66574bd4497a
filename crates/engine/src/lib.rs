//! Tocsin's job definitions and policies, as a state machine without I/O.
