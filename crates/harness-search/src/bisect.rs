//! Finds the shortest delay that fails.

/// Narrows the gap between a delay that passes and one that fails, on a logarithmic scale.
#[derive(Clone, Copy, Debug)]
pub struct Bisect {
    pub passes_ms: f64,
    pub fails_ms: f64,
}

impl Bisect {
    const CLOSE_ENOUGH: f64 = 1.35;

    pub fn below(fails_ms: f64) -> Self {
        Self { passes_ms: 0.0, fails_ms }
    }

    /// The next delay to try, in whole milliseconds.
    pub fn next(&self) -> Option<f64> {
        let low = if self.passes_ms > 0.0 { self.passes_ms } else { self.fails_ms / 36.0 };
        let middle = (low * self.fails_ms).sqrt().round().max(1.0);
        (self.fails_ms / low > Self::CLOSE_ENOUGH && self.passes_ms < middle && middle < self.fails_ms)
            .then_some(middle)
    }

    pub fn record(&mut self, delay_ms: f64, failed: bool) {
        *(if failed { &mut self.fails_ms } else { &mut self.passes_ms }) = delay_ms;
    }
}
