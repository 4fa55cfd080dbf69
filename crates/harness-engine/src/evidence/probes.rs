//! A profile's probes: commands that print a number, read before, during and after an attempt.

use std::collections::BTreeMap;
use std::io::{Read, Seek};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, TryRecvError, channel};
use std::thread::JoinHandle;
use std::time::Duration;

use harness_core::profile::{Probe, Profile};
use harness_core::record::ProbeReadings;

use super::shell;
use crate::signals::{self, Stopwatch};

const TIMEOUT: Duration = Duration::from_secs(10);
const FIRST_AFTER: Duration = Duration::from_millis(250);
const EVERY: Duration = Duration::from_secs(1);
/// A slow probe is read less often, or it would be load of its own.
const REST_FACTOR: u32 = 20;

type Reading = Result<f64, String>;
/// Time and value, for each probe.
type Series = Vec<Vec<(f64, f64)>>;

#[derive(Clone)]
struct Reader {
    probes: Vec<Probe>,
    env: BTreeMap<String, String>,
}

pub struct Probes {
    reader: Reader,
    before: Vec<Reading>,
    /// Dropping the sender ends the thread.
    during: Option<(Sender<()>, JoinHandle<Series>)>,
}

impl Probes {
    pub fn before(profile: &Profile) -> Self {
        let reader = Reader { probes: profile.probes.clone(), env: profile.env.clone() };
        Self { before: reader.read_all(), reader, during: None }
    }

    pub fn start(&mut self, clock: Stopwatch) -> std::io::Result<()> {
        if !self.reader.probes.is_empty() {
            let ((stop, stopped), reader) = (channel(), self.reader.clone());
            self.during = Some((stop, std::thread::Builder::new().spawn(move || reader.follow(clock, &stopped))?));
        }
        Ok(())
    }

    pub fn after(self) -> Vec<ProbeReadings> {
        let thread = self.during.map(|(_stop, thread)| thread);
        let mut during = thread.and_then(|thread| thread.join().ok()).unwrap_or_default().into_iter();
        let readings = self.reader.probes.iter().zip(self.before).zip(self.reader.read_all());
        let readings = readings.map(|((probe, before), after)| {
            let during = during.next().unwrap_or_default();
            // One that asks the suite's own server can answer only while the suite runs.
            let is_expected = (before.is_err() && !during.is_empty()) || signals::interrupted().is_some();
            let error = after.clone().err().filter(|_| !is_expected);
            ProbeReadings { name: probe.name.clone(), before: before.ok(), during, after: after.ok(), error }
        });
        readings.collect()
    }
}

impl Reader {
    fn read_all(&self) -> Vec<Reading> {
        self.probes.iter().map(|probe| self.read(probe, &|| false)).collect()
    }

    fn follow(&self, clock: Stopwatch, stopped: &Receiver<()>) -> Series {
        let mut series = vec![Vec::new(); self.probes.len()];
        let mut rest = FIRST_AFTER;
        while stopped.recv_timeout(rest) == Err(RecvTimeoutError::Timeout) {
            let start = clock.elapsed();
            for (probe, series) in self.probes.iter().zip(&mut series) {
                let at_ms = clock.elapsed_ms();
                let reading = self.read(probe, &|| stopped.try_recv() == Err(TryRecvError::Disconnected));
                series.extend(reading.map(|value| (at_ms, value)));
            }
            rest = EVERY.max(clock.elapsed().saturating_sub(start) * REST_FACTOR);
        }
        series
    }

    fn read(&self, probe: &Probe, cancelled: &dyn Fn() -> bool) -> Reading {
        let run = || {
            let mut errors = tempfile::tempfile()?;
            let finished =
                shell::run(shell::command(&probe.command, &self.env), Some(errors.try_clone()?), TIMEOUT, cancelled)?;
            let mut stderr = Vec::new();
            errors.rewind()?;
            errors.take(300).read_to_end(&mut stderr)?;
            std::io::Result::Ok((finished, String::from_utf8_lossy(&stderr).trim().to_owned()))
        };
        let (finished, stderr) = run().map_err(|error| format!("cannot run it: {error}"))?;
        let printed = finished.output.trim();
        match (finished.status, printed.parse::<f64>()) {
            (None, _) => Err(format!("it did not end within {} s", TIMEOUT.as_secs())),
            // `grep -c` and `pgrep -c` print 0 and fail.
            (Some(status), Ok(value)) if value.is_finite() && (status == 0 || stderr.is_empty()) => Ok(value),
            (Some(0), _) => Err(format!("it printed `{printed:.80}`; make it print one number and nothing else")),
            (Some(status), _) => Err(format!("it ended with status {status}: {stderr}")),
        }
    }
}
