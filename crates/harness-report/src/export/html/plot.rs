//! One measure over time, as an SVG path in a box of 1000 by 100.

use std::fmt::Write;

use harness_core::units::short_ms;
use serde::Serialize;

use crate::analysis::leaks::Trend;
use crate::text;

#[derive(Serialize)]
pub struct Plot {
    label: String,
    /// Picks its colour.
    kind: &'static str,
    /// What the top of the box stands for.
    scale: String,
    path: String,
}

/// A value that holds from one share of the width to another.
pub struct Step {
    pub from: f64,
    pub to: f64,
    pub value: f64,
}

impl Plot {
    /// The box reaches at least `least_top`, so that noise does not look like load.
    pub fn new(label: &str, kind: &'static str, steps: &[Step], least_top: f64, unit: impl Fn(f64) -> String) -> Self {
        let values = || steps.iter().map(|step| step.value);
        let (bottom, top) = (values().fold(0.0, f64::min), values().fold(least_top, f64::max));
        let x = |share: f64| (share * 1000.0).clamp(0.0, 1000.0);
        let mut path = format!("M{:.1} 100", steps.first().map_or(0.0, |first| x(first.from)));
        for step in steps {
            let _ = write!(path, "V{:.0}H{:.1}", 100.0 - 96.0 * (step.value - bottom) / (top - bottom), x(step.to));
        }
        Self { label: text::line(label), kind, scale: unit(top), path: path + "V100" }
    }

    pub fn across_attempts(trend: &Trend) -> Self {
        let width = 1.0 / trend.values.len() as f64;
        let steps = (0..).zip(&trend.values).map(|(at, &value)| {
            let from = f64::from(at) * width;
            Step { from, to: from + width, value }
        });
        let kind = if trend.leaks { "leak" } else { "probe" };
        Self::new(trend.name, kind, &steps.collect::<Vec<_>>(), f64::MIN_POSITIVE, number)
    }
}

pub fn number(value: f64) -> String {
    ((value * 100.0).round() / 100.0).to_string()
}

/// A moment on a time axis.
#[derive(Serialize)]
pub struct Tick {
    /// In percent of the axis.
    left: f64,
    title: String,
}

impl Tick {
    pub fn at(ms: f64, length_ms: f64) -> Self {
        Self { left: percent(ms, length_ms), title: short_ms(ms) }
    }
}

/// Round times along an axis.
pub fn ticks(length_ms: f64, most: u32) -> Vec<Tick> {
    let least_step = length_ms / f64::from(most);
    let magnitude = 10_f64.powf(least_step.log10().floor());
    let step = [2.0, 5.0].into_iter().find(|step| step * magnitude >= least_step).unwrap_or(10.0) * magnitude;
    // A label needs room to the right of its tick.
    let times = (0..most).map(|at| f64::from(at) * step).filter(|ms| *ms < length_ms - 0.55 * least_step);
    times.map(|ms| Tick::at(ms, length_ms)).collect()
}

/// From 0 to 100, with two decimals.
pub fn percent(part: f64, whole: f64) -> f64 {
    (part / whole * 1e4).round().clamp(0.0, 1e4) / 100.0
}
