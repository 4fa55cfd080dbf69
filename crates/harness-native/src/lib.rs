//! Marks, hand-overs and stacks in Go, Rust and C programs.
