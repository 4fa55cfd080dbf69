//! A run from its start to its report.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, ensure};
use harness_core::profile::Resolved;
use harness_core::record::RunKind;
use harness_engine::{Config, Session};
use harness_report::export::{self, Destination};
use harness_report::terminal;
use harnessd::client::Daemon;

use crate::options::Options;
use crate::progress::{self, Progress};

/// Lets `work` make the attempts, and reports on them even if it fails. Returns the exit status that `work` gives.
pub fn conduct(
    daemon: Daemon,
    kind: RunKind,
    resolved: &Resolved,
    (options, config): (&Options, Config),
    work: impl FnOnce(&Session, &Progress) -> Result<i32>,
) -> Result<i32> {
    ensure!(!config.command.is_empty(), "give the command to run after --");
    let open = |path: &Option<PathBuf>| path.as_deref().map(Destination::open).transpose();
    let (json, markdown, progress) = (open(&options.json)?, open(&options.markdown)?, Progress::default());
    let (status, summary) = Session::conduct(daemon, kind, resolved, &config, Arc::new(progress.clone()), |session| {
        work(session, &progress)
    })?;
    progress.finish();
    if summary.attempts().next().is_some() || status.is_ok() {
        progress::say(&terminal::render(&summary, progress::colour()));
        let json = json.map(|to| to.write(|sink| export::json(&summary, sink)));
        let markdown = markdown.map(|to| to.write(|sink| export::markdown(&summary, sink)));
        json.transpose().and(markdown.transpose())?;
    }
    status
}
