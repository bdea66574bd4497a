//! Reads jobs files and other schedulers' files into Tocsin job definitions.
