//! Tocsin's REST API, web pages and metrics.
