//! CI logs, changed tests and annotations.
