//! Carries out one attempt of a Tocsin job.
