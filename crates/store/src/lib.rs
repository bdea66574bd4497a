//! Tocsin's jobs, runs and logs, behind one storage contract.
