//! `harnessctl report`: shows, merges and exports past runs.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use harness_report::export::{Destination, Sink};
use harness_report::store::Store;
use harness_report::{Summary, export, terminal};

#[derive(clap::Args)]
pub struct Args {
    /// A run's id or folder; several, such as the shards of a hunt, are merged [default: the latest run]
    #[arg(value_name = "RUN")]
    runs: Vec<PathBuf>,
    /// List past runs, the latest last
    #[arg(long, exclusive = true)]
    list: bool,
    /// Write one self-contained page, with a timeline for each attempt
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write JSON; for any export, - is standard output
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Write JUnit XML, with one test case for each test
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write Markdown, for a pull request or a job summary
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
}

type Export = fn(&Summary, &mut Sink) -> io::Result<()>;

pub fn run(args: Args) -> Result<i32> {
    let store = Store::open_default()?;
    if args.list {
        let ids = store.ids()?;
        Destination::Stdout.write(|sink| ids.iter().try_for_each(|id| writeln!(sink, "{}", listed(&store, id))))?;
        return Ok(0);
    }

    let runs = if args.runs.is_empty() { vec![latest(&store)?] } else { args.runs };
    let summary = Summary::merge(runs.iter().map(|run| store.load(run)).collect::<io::Result<_>>()?)?;
    let exports: [(_, Export); 4] = [
        (args.html, export::html),
        (args.json, export::json),
        (args.junit, export::junit),
        (args.markdown, export::markdown),
    ];
    if exports.iter().all(|(path, _)| path.is_none()) {
        let report = terminal::render(&summary, console::colors_enabled());
        Destination::Stdout.write(|sink| write!(sink, "{}\n{report}", terminal::title(&summary)))?;
    }
    for (path, export) in exports {
        path.map(|path| Destination::open(&path)?.write(|sink| export(&summary, sink))).transpose()?;
    }
    Ok(0)
}

fn latest(store: &Store) -> Result<PathBuf> {
    let id = store.ids()?.pop().context("there are no past runs; make one with `harnessctl run -- COMMAND`")?;
    Ok(id.into())
}

/// One damaged record must not hide the others.
fn listed(store: &Store, id: &str) -> String {
    store.overview(id).map_or_else(|error| format!("{id}  {error}"), |run| terminal::overview(id, &run))
}
