use std::fs::File;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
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

type Sink = BufWriter<Box<dyn Write>>;
type Export = fn(&Summary, &mut Sink) -> io::Result<()>;

pub fn run(args: Args) -> Result<i32> {
    let store = Store::open_default()?;
    let stdout = Path::new("-");
    if args.list {
        let ids = store.ids()?;
        write(stdout, |sink| ids.iter().try_for_each(|id| writeln!(sink, "{}", listed(&store, id))))?;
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
        write(stdout, |sink| write!(sink, "{}\n{report}", terminal::title(&summary)))?;
    }
    for (path, export) in exports {
        path.map(|path| write(&path, |sink| export(&summary, sink))).transpose()?;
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

fn write(path: &Path, content: impl FnOnce(&mut Sink) -> io::Result<()>) -> Result<()> {
    let attempt = || {
        let to: Box<dyn Write> =
            if path == Path::new("-") { Box::new(io::stdout().lock()) } else { Box::new(File::create(path)?) };
        let mut sink = BufWriter::new(to);
        content(&mut sink).and_then(|()| sink.flush())
    };
    match attempt() {
        // The reader, such as `head`, has had enough.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written.with_context(|| format!("cannot write {}", path.display())),
    }
}
