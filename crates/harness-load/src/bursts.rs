use std::time::Duration;

/// When a neighbour works, as offsets from its start. Workers with one seed keep step, like one job's phases.
pub struct Bursts {
    random: fastrand::Rng,
    busy: Duration,
    idle: Duration,
    end: Duration,
}

impl Bursts {
    pub fn new(seed: u64, busy: Duration, idle: Duration) -> Self {
        Self { random: fastrand::Rng::with_seed(seed), busy, idle, end: Duration::ZERO }
    }

    fn around(&mut self, mean: Duration) -> Duration {
        mean.mul_f64(0.25 + 1.5 * self.random.f64())
    }
}

impl Iterator for Bursts {
    type Item = std::ops::Range<Duration>;

    fn next(&mut self) -> Option<Self::Item> {
        let (mut pause, mut length) = (self.around(self.idle), self.around(self.busy));
        if self.end.is_zero() {
            // The other job began before this one, so it is at any point of its cycle.
            let passed = (pause + length).mul_f64(self.random.f64());
            length -= passed.saturating_sub(pause);
            pause = pause.saturating_sub(passed);
        }
        let start = self.end + pause;
        self.end = start + length;
        Some(start..self.end)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first(seed: u64, count: usize) -> Vec<std::ops::Range<Duration>> {
        Bursts::new(seed, Duration::from_millis(100), Duration::from_millis(300)).take(count).collect()
    }

    #[test]
    fn a_seed_fixes_the_bursts() {
        assert_eq!(first(7, 20), first(7, 20));
        assert_ne!(first(7, 20), first(8, 20));
    }

    #[test]
    fn the_share_of_busy_time_is_the_one_asked_for() {
        let bursts = first(1, 2000);
        let busy: Duration = bursts.iter().map(|burst| burst.end - burst.start).sum();
        assert!((busy.div_duration_f64(bursts[1999].end) - 0.25).abs() < 0.02);
    }
}
