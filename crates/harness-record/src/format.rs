//! A recording file: one JSON object a line, numbers only.
//!
//! Each line stands alone and is appended in one write, so a killed recorder loses a second at most and jobs can
//! share a file. A measure that the host cannot give is absent, never zero.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use serde::{Deserialize, Serialize};

/// The newest format that this release reads, and the one that it writes.
pub const VERSION: u32 = 1;
const LONGEST_LINE: u64 = 1 << 16;

/// About one second of a job.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    /// The format's version.
    pub harness_recording: u32,
    /// Random, and the same throughout one job.
    pub id: u32,
    pub machine: Machine,
    pub speed: Speed,
    /// Pairs of a wake-up's lateness in milliseconds and how often it came.
    pub gaps: Vec<(u32, u32)>,
    pub load: Load,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job: Option<Job>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub throttling: Option<Throttling>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Machine {
    /// Those that the job may use.
    pub cores: u32,
    pub memory_bytes: Option<u64>,
}

/// How fast one core is while it runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Speed {
    /// Only speeds of one method can be compared.
    pub method: u32,
    pub steps_per_ms: u32,
}

/// What the machine did in an interval.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Load {
    pub length_usec: u64,
    /// Summed over the job's cores, as is steal.
    pub busy_usec: Option<u64>,
    pub steal_usec: Option<u64>,
    /// Threads that were running or waiting to at the interval's end, for each core of the machine.
    pub runnable_per_core: Option<f32>,
    /// Pressure: the time in which some task waited for the resource.
    pub cpu_pressure_usec: Option<u64>,
    pub io_pressure_usec: Option<u64>,
    pub memory_pressure_usec: Option<u64>,
    pub disk: Option<DiskLoad>,
}

/// The traffic of the job's disks, whoever caused it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct DiskLoad {
    pub requests: u64,
    /// Summed over the requests.
    pub latency_usec: u64,
    pub busy_usec: u64,
    pub written_bytes: u64,
}

/// What the job's own processes did in an interval.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Job {
    pub cpu_usec: u64,
    /// Runnable and waiting for a core, summed over threads.
    pub run_delay_usec: Option<u64>,
    /// The part of a thread's runnable time in which it ran, averaged by CPU time.
    pub served: Option<f32>,
    pub written_bytes: u64,
}

/// The tightest CPU quota over the job, and its effect in an interval.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Throttling {
    pub quota_usec: u64,
    pub period_usec: u64,
    pub throttled_periods: u64,
    /// Summed over cores.
    pub throttled_usec: u64,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("line {line} is not part of a recording ({cause}); give a file that --record wrote, as it wrote it")]
    Malformed { line: u64, cause: String },
    #[error("line {line} has format {version}, and this release reads format {VERSION}; install a newer harness")]
    Version { line: u64, version: u32 },
}

/// Gives each sample to `take`. Returns the numbers of the lines that were cut short, as by a full disk.
pub fn read(mut from: impl BufRead, mut take: impl FnMut(Sample)) -> Result<Vec<u64>, Error> {
    let (mut bytes, mut cut) = (Vec::new(), Vec::new());
    for line in 1.. {
        bytes.clear();
        if from.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut bytes)? == 0 {
            break;
        }
        match parse(&bytes, line)? {
            Line::Whole(sample) => take(*sample),
            Line::Cut => cut.push(line),
            Line::Blank => {}
        }
    }
    Ok(cut)
}

enum Line {
    Whole(Box<Sample>),
    Cut,
    Blank,
}

fn parse(bytes: &[u8], line: u64) -> Result<Line, Error> {
    #[derive(Deserialize)]
    struct Versioned {
        harness_recording: u32,
    }
    const OPENING: &str = "{\"harness_recording\":";

    let malformed = |cause: &str| Error::Malformed { line, cause: cause.to_owned() };
    if bytes.len() as u64 == LONGEST_LINE {
        return Err(malformed("it is longer than 64 KiB"));
    }
    let text = str::from_utf8(bytes).map_err(|_| malformed("it is not UTF-8"))?.trim_start_matches('\u{feff}').trim();
    if text.is_empty() {
        return Ok(Line::Blank);
    }
    let is_ours = text.bytes().zip(OPENING.bytes()).all(|(a, b)| a == b);
    let unreadable = |error: serde_json::Error| malformed(&error.to_string().replace(" at line 1 ", " at "));
    match serde_json::from_str(text) {
        Ok(Versioned { harness_recording: VERSION }) => serde_json::from_str(text).map(Line::Whole).map_err(unreadable),
        Ok(Versioned { harness_recording: version }) => Err(Error::Version { line, version }),
        Err(error) if is_ours && (error.is_eof() || text.ends_with('.')) => Ok(Line::Cut),
        Err(error) => Err(unreadable(error)),
    }
}

/// Opens a recording to add to it. Any other file is refused and left as it is.
pub fn open_to_append(path: &Path) -> Result<File, Error> {
    let mut file = File::options().read(true).append(true).create(true).open(path)?;
    let about = file.metadata()?;
    if about.is_file() && about.len() > 0 {
        let (mut first, mut last) = (Vec::new(), [0]);
        BufReader::new(&file).take(LONGEST_LINE).read_until(b'\n', &mut first)?;
        if let Line::Blank | Line::Cut = parse(&first, 1)?
            && first.trim_ascii().len() < 2
        {
            return Err(Error::Malformed { line: 1, cause: "it holds no sample".into() });
        }
        file.read_exact_at(&mut last, about.len() - 1)?;
        if last != *b"\n" {
            file.write_all(b"\n")?;
        }
    }
    Ok(file)
}

pub fn write(mut to: impl Write, sample: &Sample) -> io::Result<()> {
    let mut line = serde_json::to_vec(sample)?;
    line.push(b'\n');
    to.write_all(&line)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line() -> String {
        let load = Load { runnable_per_core: Some(1.5), ..Load::default() };
        let sample = Sample { harness_recording: VERSION, gaps: vec![(0, 190), (12, 1)], load, ..Sample::default() };
        serde_json::to_string(&sample).unwrap()
    }

    fn count(text: impl AsRef<[u8]>) -> Result<(usize, Vec<u64>), String> {
        let mut samples = 0;
        let cut = read(text.as_ref(), |_| samples += 1).map_err(|error| error.to_string())?;
        Ok((samples, cut))
    }

    #[test]
    fn a_byte_order_mark_crlf_and_blank_lines_change_nothing() {
        assert_eq!(count(format!("\u{feff}{0}\r\n\r\n\u{feff}{0}", line())), Ok((2, vec![])));
    }

    #[test]
    fn a_line_cut_anywhere_costs_only_itself() {
        let whole = line();
        for end in 1..whole.len() {
            assert_eq!(count(format!("{whole}\n{}\n{whole}\n", &whole[..end])), Ok((2, vec![2])), "{}", &whole[..end]);
        }
    }

    #[test]
    fn what_is_no_recording_is_refused_with_its_line_and_cause() {
        let refusal = |second: &[u8]| count([line().as_bytes(), b"\n", second].concat()).unwrap_err();
        assert!(refusal(b"{\"event\": 1}").contains("line 2 is not part of a recording (missing field"));
        assert!(refusal(b"\xff\xfe{\0").contains("not UTF-8"));
        assert!(refusal(&[b'['; 1 << 20]).contains("longer than 64 KiB"));
        assert!(refusal(b"{\"harness_recording\":2}").contains("install a newer harness"));
    }

    #[test]
    fn appending_mends_a_cut_line_and_spares_other_files() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file");
        std::fs::write(&path, format!("{}\n{}", line(), &line()[..40])).unwrap();
        write(open_to_append(&path).unwrap(), &serde_json::from_str(&line()).unwrap()).unwrap();
        assert_eq!(count(std::fs::read(&path).unwrap()), Ok((2, vec![2])));

        for other in ["{\n  \"name\": \"app\"\n}", "\nnotes", "[package]"] {
            std::fs::write(&path, other).unwrap();
            assert!(open_to_append(&path).is_err(), "{other}");
            assert_eq!(std::fs::read_to_string(&path).unwrap(), other);
        }
    }
}
