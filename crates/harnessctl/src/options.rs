//! The options that `run`, `hunt` and `verify` share.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use harness_core::profile::{Profile, Resolved, SearchPath, resolve};
use harness_core::secrets::{HIDDEN, Secrets};
use harness_core::units::Span;
use harness_engine::Config;

use crate::flake::{self, Workplace};

#[derive(clap::Args, Clone, Default)]
pub struct Options {
    /// Override a key of the profile, as in cpu.quota=0.25; "none" takes a key away
    #[arg(long, value_name = "KEY=VALUE")]
    pub set: Vec<String>,
    /// The seed of the first attempt; each further one adds 1 [default: random]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// End an attempt that takes longer, and count it as hung
    #[arg(long, value_name = "DURATION")]
    pub timeout: Option<Span>,
    /// Stop after this long; an attempt cut short is neither a pass nor a failure
    #[arg(long, value_name = "DURATION")]
    pub budget: Option<Span>,
    /// Write the report to this file as JSON; - is standard output
    #[arg(long, value_name = "FILE")]
    pub json: Option<PathBuf>,
    /// Write the report to this file as Markdown, for a pull request or a job summary
    #[arg(long, value_name = "FILE")]
    pub markdown: Option<PathBuf>,
    /// Read results from the JUnit files that match, for a runner that harness does not know; with --copies, {copy}
    /// stands for HARNESS_COPY
    #[arg(long, value_name = "GLOB", value_parser = valid_glob)]
    pub junit: Vec<String>,
    /// A shell command to run outside the limits while the first failed test, which HARNESS_FAILED_TEST names, is
    /// kept from its teardown
    #[arg(long, value_name = "CMD")]
    pub on_failure: Option<String>,
    /// The test command; a profile that `hunt` saved brings its own
    #[arg(trailing_var_arg = true, value_name = "COMMAND")]
    pub command: Vec<OsString>,
}

impl Options {
    pub fn config(&self) -> Config {
        let Self { command, seed, junit, on_failure, .. } = self.clone();
        let [timeout, budget] = [self.timeout, self.budget].map(|span| span.map(|span| span.0));
        Config { command, seed, timeout, budget, junit, on_failure, ..Config::default() }
    }

    pub fn resolve(&self, profile: &str) -> Result<Resolved> {
        let mut resolved = resolve(profile, &self.set, &SearchPath::from_env())?;
        if !resolved.profile.found.is_empty() {
            restore_secrets(&mut resolved.profile, &resolved.location)?;
        }
        Ok(resolved)
    }

    /// Like [`Self::resolve`], for a profile that is to be replayed. Without a command, it takes the saved one and
    /// changes to that command's folder.
    pub fn resolve_for_replay(&mut self, profile: &str) -> Result<Resolved> {
        let mut resolved = self.resolve(profile)?;
        if self.command.is_empty() {
            let (command, directory) = flake::saved_command(&resolved.profile, &resolved.location)?;
            for path in [&mut self.json, &mut self.markdown].into_iter().flatten().filter(|path| *path != "-") {
                *path = std::path::absolute(&path)?;
            }
            std::env::set_current_dir(&directory).with_context(|| {
                format!(
                    "{} runs its command in {}; give one after -- to run it here",
                    resolved.location,
                    directory.display()
                )
            })?;
            self.command = command;
        }
        Workplace::current()?.restore(&mut resolved.profile);
        Ok(resolved)
    }
}

fn valid_glob(text: &str) -> Result<String, String> {
    match glob::Pattern::new(text) {
        Ok(_) => Ok(text.to_owned()),
        Err(error) => Err(format!("it is not a valid glob ({}); write one such as 'reports/**/*.xml'", error.msg)),
    }
}

/// A saved profile has placeholders where its variables and shell commands held secrets.
fn restore_secrets(profile: &mut Profile, location: &str) -> Result<()> {
    let secrets = Secrets::current();
    for (name, value) in &mut profile.env {
        *value = match std::env::var(name) {
            // The same URL, with its password. One that differs elsewhere may be a database that tests must not touch.
            Ok(inherited) if Secrets::default().mask(&inherited) == *value => inherited,
            _ => secrets.unmask(value),
        };
        if let Some(placeholder) = secrets.still_masked(value) {
            bail!(
                "{location} was saved without the secret in env.{name} ({placeholder}); export the variable, or add \
                 --set env.{name}=VALUE"
            );
        }
    }
    let probes = profile.probes.iter_mut().map(|probe| &mut probe.command);
    for command in probes.chain(profile.services.iter_mut().flat_map(|one| [&mut one.start, &mut one.ready])) {
        if command.contains(HIDDEN) {
            bail!(
                "{location} was saved without the secret in `{command}`; write ${{NAME}} for {HIDDEN}, and export NAME"
            );
        }
        *command = secrets.unmask(command);
    }
    Ok(())
}
