//! Runs real test binaries under a small tracer.
#![cfg(target_arch = "x86_64")]

mod c;
mod fixture;
mod go;
mod rust;
mod tracer;
