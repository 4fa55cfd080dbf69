//! Each runner, really run on its fixture in tests/runners.

mod cargo;
mod fixture;
mod focus;
mod go;
mod jest;
mod kept;
mod launchers;
mod mocha;
mod nested;
mod nextest;
mod no_results;
mod node_test;
mod playwright;
mod pytest;
mod vitest;
