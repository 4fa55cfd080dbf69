use std::hint::black_box;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::thread;
use std::time::{Duration, Instant};

use harness_core::profile::{Neighbour, NeighbourKind};
use harness_host::cores;

use crate::bursts::Bursts;

const PAGE: usize = 4096;
const DISK_CHUNK: usize = 256 << 10;

/// Where a neighbour meets the command.
pub struct Placement {
    pub cpus: Vec<usize>,
    /// A folder on the command's disk.
    pub folder: PathBuf,
}

/// Starts the workers, which run until the process ends. One that cannot go on calls `failed`.
pub fn start_neighbour(neighbour: Neighbour, seed: u64, place: &Placement, failed: fn(io::Error)) -> io::Result<()> {
    let start = Instant::now();
    let size = neighbour.worker_size().0 as usize;
    let cpus = place.cpus.iter().cycle().skip(seed as usize % place.cpus.len().max(1));
    for &cpu in cpus.take(neighbour.workers as usize) {
        let mut step = match neighbour.kind {
            NeighbourKind::Cpu => compute(),
            NeighbourKind::Disk => write(place, size)?,
            NeighbourKind::Memory => churn(size),
        };
        let mut work = move || -> io::Result<()> {
            // One core each, or the scheduler could herd the workers away from the command.
            cores::keep_to(&[cpu])?;
            let mut bursts = neighbour.busy.zip(neighbour.idle).map(|(busy, idle)| Bursts::new(seed, busy.0, idle.0));
            loop {
                let burst = bursts.as_mut().and_then(Iterator::next).unwrap_or(Duration::ZERO..Duration::MAX);
                thread::sleep(burst.start.saturating_sub(start.elapsed()));
                while start.elapsed() < burst.end {
                    step()?;
                }
            }
        };
        thread::Builder::new().stack_size(128 << 10).spawn(move || work().map_err(failed))?;
    }
    Ok(())
}

/// A short piece of work.
type Step = Box<dyn FnMut() -> io::Result<()> + Send>;

fn compute() -> Step {
    Box::new(|| {
        black_box((0..10_000_u64).fold(1_u64, |state, next| black_box(state.wrapping_mul(31) ^ next)));
        Ok(())
    })
}

fn write(place: &Placement, size: usize) -> io::Result<Step> {
    // The file has no name, so nothing is left however the worker ends.
    let file = tempfile::tempfile_in(&place.folder)?;
    // Random bytes, which a compressing filesystem cannot shrink.
    let mut chunk = vec![0; DISK_CHUNK];
    fastrand::fill(&mut chunk);
    let mut offset = 0;
    Ok(Box::new(move || {
        file.write_all_at(&chunk, offset as u64)?;
        offset = if offset + 2 * DISK_CHUNK > size { 0 } else { offset + DISK_CHUNK };
        file.sync_all()
    }))
}

/// Faults in `size` bytes a little at a time, gives them back, and starts again.
fn churn(size: usize) -> Step {
    let mut held: Vec<u8> = Vec::new();
    Box::new(move || {
        if held.len() == held.capacity() {
            held = Vec::new();
            held.try_reserve_exact(size)?;
        }
        held.resize(held.capacity().min(held.len() + 64 * PAGE), 1);
        black_box(&held);
        Ok(())
    })
}
