//! What the harness says while it works: a bar on a terminal, plain lines otherwise.

use std::io::{self, ErrorKind, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use harness_core::lock;
use harness_core::record::{Attempt, Outcome, Process, TestId};
use harness_core::secrets::Secrets;
use harness_core::text::{one_line, without_ci_commands};
use harness_core::units::{Span, short_ms};
use harness_engine::{Event, Observer};
use indicatif::{HumanDuration, ProgressBar, ProgressDrawTarget, ProgressState, ProgressStyle};

/// The command has left a line unfinished on our standard error.
static MID_LINE: AtomicBool = AtomicBool::new(false);

/// Writes a line of its own to standard error. Unlike `eprintln!`, it does not panic when nobody listens.
pub fn say(line: &str) {
    let start = if MID_LINE.swap(false, SeqCst) { "\n" } else { "" };
    let _ = io::stderr().write_all(format!("{start}{}\n", line.trim_end_matches('\n')).as_bytes());
}

/// One line that neither a terminal nor a CI runner acts on.
pub fn inert(text: &str) -> String {
    without_ci_commands(&one_line(text))
}

/// Writes to standard output; a reader that has had enough is no error.
pub fn print(text: &str) -> io::Result<()> {
    io::stdout()
        .write_all(text.as_bytes())
        .or_else(|error| if error.kind() == ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
}

pub fn colour() -> bool {
    console::colors_enabled_stderr() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

#[derive(Default)]
struct State {
    begun: bool,
    bar: Option<ProgressBar>,
    planned: Option<u32>,
    attempts: u32,
    failures: u32,
    /// The command has left a line unfinished, which the bar would overwrite.
    hidden: bool,
}

/// Silent until [`Self::begin`].
#[derive(Clone, Default)]
pub struct Progress(Arc<Mutex<State>>);

impl Progress {
    pub fn begin(&self, planned: Option<u32>, budget: Option<Span>) {
        let mut state = lock(&self.0);
        (state.begun, state.planned) = (true, planned);
        if !io::stderr().is_terminal() || std::env::var_os("TERM").is_none_or(|name| name == "dumb") {
            return;
        }
        let left = move |bar: &ProgressState, to: &mut dyn std::fmt::Write| {
            let by_count = bar.len().filter(|_| bar.pos() > 0).map(|_| bar.eta());
            let by_budget = budget.map(|budget| budget.0.saturating_sub(bar.elapsed()));
            if let Some(left) = by_count.into_iter().chain(by_budget).min() {
                let _ = write!(to, ", {:#} left", HumanDuration(left));
            }
        };
        let template = match planned {
            Some(_) => "harness [{bar:24}] {pos}/{len} attempts, {prefix}{left}  {wide_msg}",
            None => "harness {spinner} {pos} attempts, {prefix}{left}  {wide_msg}",
        };
        let style = ProgressStyle::with_template(template).expect("a valid template").with_key("left", left);
        let bar = ProgressBar::with_draw_target(planned.map(u64::from), ProgressDrawTarget::stderr());
        let bar = bar.with_style(style.progress_chars("=> ")).with_prefix("0 failed");
        bar.enable_steady_tick(Duration::from_millis(250));
        state.bar = Some(bar);
    }

    pub fn extend(&self, attempts: u32) {
        let mut state = lock(&self.0);
        state.planned = state.planned.map(|_| state.attempts + attempts);
        if let (Some(bar), Some(planned)) = (&state.bar, state.planned) {
            bar.set_length(planned.into());
        }
    }

    /// What is being tried now.
    pub fn doing(&self, what: &str) {
        lock(&self.0).bar.iter().for_each(|bar| bar.set_message(one_line(what)));
    }

    fn ended(&self, attempt: &Attempt) {
        let mut state = lock(&self.0);
        state.attempts += 1;
        state.failures += u32::from(attempt.outcome.failed());
        if let Some(bar) = &state.bar {
            bar.set_prefix(format!("{} failed", state.failures));
            bar.inc(1);
        } else if state.begun {
            let how = match attempt.outcome {
                Outcome::Exited(0) => "passed",
                outcome if outcome.failed() => "failed",
                _ => "did not count",
            };
            let of = state.planned.map(|planned| format!(" of {planned}")).unwrap_or_default();
            let (time, under) = (short_ms(attempt.duration_ms), inert(&attempt.conditions));
            say(&format!("harness: attempt {}{of} {how} in {time} ({under}, seed {})", attempt.number, attempt.seed));
        }
    }

    /// Returns at the next line, or the end, of standard input.
    fn pause(&self, test: &TestId, before_teardown: bool, processes: &[Process]) {
        self.news(&match before_teardown {
            true => format!("{test} has failed, and is kept from its teardown"),
            false => format!("{test} has failed; its runner cannot be kept from the teardown, and goes on"),
        });
        for Process { pid, command, listening, .. } in processes {
            let ports =
                if listening.is_empty() { String::new() } else { format!("  listens on {}", listening.join(", ")) };
            self.news(&format!("  {pid}  {}{ports}", Secrets::current().mask(command)));
        }
        self.news("press Enter to go on");
        // Without an input there is nobody to wait for.
        let _ = io::stdin().read_line(&mut String::new());
    }

    /// A line that stays.
    pub fn news(&self, line: &str) {
        self.beneath(true, || say(&format!("harness: {}", inert(line))));
    }

    /// Keeps the bar beneath what `write` prints on the terminal.
    fn beneath<T>(&self, ends_line: bool, write: impl FnOnce() -> T) -> T {
        let mut state = lock(&self.0);
        let Some(bar) = state.bar.clone() else {
            drop(state);
            return write();
        };
        if ends_line && !state.hidden {
            return bar.suspend(write);
        }
        if !state.hidden {
            // An empty style, so that the bar wipes itself before it loses its target.
            let style = bar.style();
            bar.set_style(ProgressStyle::with_template("").expect("a valid template"));
            bar.force_draw();
            bar.set_draw_target(ProgressDrawTarget::hidden());
            bar.set_style(style);
        }
        let result = write();
        state.hidden = !ends_line;
        if ends_line {
            bar.set_draw_target(ProgressDrawTarget::stderr());
        }
        result
    }

    pub fn finish(&self) {
        lock(&self.0).bar.take().iter().for_each(ProgressBar::finish_and_clear);
    }
}

impl Observer for Progress {
    fn notify(&self, event: Event) {
        match event {
            Event::AttemptEnded(attempt) => self.ended(attempt),
            Event::Notice(line) => self.news(line),
            Event::Output(bytes) => MID_LINE.store(!bytes.ends_with(b"\n"), SeqCst),
            Event::Paused { test, before_teardown, processes } => self.pause(test, before_teardown, processes),
        }
    }

    fn around_output(&self, ends_line: bool, write: &mut dyn FnMut()) {
        self.beneath(ends_line, write);
    }
}
