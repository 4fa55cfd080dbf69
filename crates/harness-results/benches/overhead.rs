//! What collecting costs: `cargo bench -p harness-results`, after tests/runners/install.sh.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use harness_results::Collector;

fn milliseconds(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64() * 1e3
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn collector(cwd: &Path) -> (tempfile::TempDir, Collector) {
    let scratch = tempfile::tempdir().unwrap();
    let collector = Collector::new(scratch.path(), cwd, &[]).unwrap();
    (scratch, collector)
}

fn scan(name: &str, line: &str) {
    let text = line.repeat((16 << 20) / line.len());
    let (_scratch, collector) = collector(Path::new("."));
    let mut scanner = collector.scanner();
    let pass = |_| milliseconds(|| text.as_bytes().chunks(65536).for_each(|chunk| scanner.feed(chunk)));
    println!("scanning {name}: {:.1} GB/s", text.len() as f64 / median((0..15).map(pass).collect()) / 1e6);
}

/// Runs with and without the hooks by turns.
fn start(folder: &str, command: &str, pairs: usize) {
    let cwd = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/runners").join(folder);
    let argv = Vec::from_iter(command.split(' '));
    let run = |hooked: bool| {
        let (_scratch, collector) = collector(&cwd);
        let env = if hooked { collector.inject(&[], &BTreeMap::new()).env } else { Vec::new() };
        let mut command = Command::new("env");
        command.args(&argv).current_dir(&cwd).envs(env);
        milliseconds(|| assert!(command.output().unwrap().status.success()))
    };
    let (plain, added) =
        (0..pairs).map(|_| (run(false), run(true))).map(|(plain, hooked)| (plain, hooked - plain)).unzip();
    println!("{command}: {:.0} ms, {:+.1} ms with the hooks", median(plain), median(added));
}

fn main() {
    let mut kept = Vec::new();
    let setups = (0..101).map(|_| milliseconds(|| kept.push(collector(Path::new("."))))).collect();
    println!("Collector::new: {:.2} ms", median(setups));
    scan("two-byte lines", "y\n");
    scan("log lines", "2026-01-01T00:00:00Z \x1b[32mINFO\x1b[0m request ok, the latest test took 12 ms\r\n");
    scan("log lines that all hold a cue", "2026-01-01T00:00:00Z INFO running migration 42 of the test\n");
    scan("100 kB lines", &("0123456789".repeat(10_000) + "\n"));
    scan("one endless line", "x");
    start("mocha", "node /dev/null", 31);
    start("pytest", "../.venv/bin/python -c pass", 31);
    start("mocha", "../node_modules/.bin/mocha nested.cjs", 21);
    start("pytest", "../.venv/bin/pytest nested.py", 15);
    start("vitest", "node ../node_modules/vitest/vitest.mjs run green-one", 9);
}
