//! The chance that a delay breaks a test that is flaky, before anything has been tried. The scheduler divides it by the
//! time that the attempt takes, so only the proportions matter.

/// Work that ends shortly before a timer of the test's, with nothing seen to order the two, is made late.
pub const NEAR_MISS: f64 = 0.5;
/// A thread, a clock or a connection is late as a whole.
pub const BROAD: f64 = 0.3;
/// Shared among all the single points of one thread.
pub const SINGLE_POINTS: f64 = 0.6;
/// A test that computes for long gets little CPU.
pub const SLOW_CPU: f64 = 1.0;
/// Contention that nothing in the undelayed attempt points to.
pub const BLIND: f64 = 0.02;

/// Factors. A delay of the whole bound, beside one that is only longer than the test.
pub const LONGEST: f64 = 0.35;
/// A thread of the runner's, or one that only wakes from a lock and goes back to it.
pub const BYSTANDER: f64 = 0.15;
/// A delay that the test has survived once. Timing varies, so it may still work.
pub const SURVIVED: f64 = 0.08;

/// A test is covered once it has met every delay with at least this chance.
pub const FIRST_ROUND: f64 = 0.14;
