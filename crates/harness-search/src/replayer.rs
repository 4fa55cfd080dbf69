//! Lets the investigation of one test be written as plain steps, although each of its replays is only a part of an
//! attempt that serves many tests. The steps are a future that waits whenever it asks for a replay.

use std::cell::RefCell;
use std::future::poll_fn;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use harness_core::record::TestId;
use harness_core::stats::Tally;

use crate::observation::TestRun;
use crate::recipe::Recipe;

/// How much of the suite runs beside the test.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Extent {
    /// Only these other tests.
    With(Vec<TestId>),
    File,
    Suite,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    pub recipe: Recipe,
    /// Trace the test as the recipe would, but delay nothing.
    pub control: bool,
    pub extent: Extent,
    /// Record source lines.
    pub activities: bool,
    /// If not empty, the test is repeated in its warm runner: with the recipe where this is true, and without elsewhere.
    pub series: Vec<bool>,
    /// The runs of the series are attempts that are made at once instead.
    pub crowded: bool,
}

impl Request {
    pub fn replay(recipe: &Recipe, extent: &Extent) -> Self {
        Self {
            recipe: recipe.clone(),
            control: false,
            extent: extent.clone(),
            activities: false,
            series: Vec::new(),
            crowded: false,
        }
    }

    pub fn undelayed(extent: Extent) -> Self {
        Self { recipe: Recipe::default(), control: true, extent, activities: false, series: Vec::new(), crowded: false }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Reply {
    /// In a replay, only if the delay was delivered.
    pub failed: bool,
    /// The same for each run of a series, as far as the runner got.
    pub series: Vec<bool>,
    pub attempt_ms: f64,
    pub run: TestRun,
}

/// A confirmed cause, and the replays that show it.
#[derive(Clone, Debug)]
pub struct Cause {
    /// What is saved.
    pub recipe: Recipe,
    pub with: Tally,
    pub without: Tally,
    pub extent: Extent,
    /// The mildest recipe that was seen to fail, which says most about the cause, and a run of it.
    pub mildest: Recipe,
    pub mildest_run: TestRun,
    pub shrunk: bool,
    /// Runs with source lines.
    pub failing: Option<TestRun>,
    pub passing: Option<TestRun>,
}

impl Cause {
    /// With no replays yet.
    pub fn suspected(recipe: Recipe, extent: Extent, run: TestRun) -> Self {
        let (with, without, failing, passing) = Default::default();
        Self {
            mildest: recipe.clone(),
            recipe,
            with,
            without,
            extent,
            mildest_run: run,
            shrunk: false,
            failing,
            passing,
        }
    }

    pub fn is_dependable(&self) -> bool {
        self.with.rate() >= 0.9
    }
}

/// How an investigation ends.
#[derive(Debug, PartialEq, Eq)]
pub enum End {
    /// The published cause stands.
    Confirmed,
    /// The failure did not come back often enough, in these replays.
    Unconfirmed(Tally),
    /// It fails with no delay, but not always.
    SometimesFails,
    AlwaysFails,
    /// With no delay, it fails after this test and passes without it.
    FailsAfter(TestId),
}

#[derive(Default)]
struct Exchange {
    request: Option<Request>,
    reply: Option<Reply>,
    cause: Option<Cause>,
}

#[derive(Clone, Default)]
pub struct Replayer(Rc<RefCell<Exchange>>);

impl Replayer {
    pub async fn ask(&self, request: Request) -> Reply {
        self.0.borrow_mut().request = Some(request);
        poll_fn(|_| self.0.borrow_mut().reply.take().map_or(Poll::Pending, Poll::Ready)).await
    }

    /// The best that is known so far, in case the hunt ends now.
    pub fn publish(&self, cause: &Cause) {
        self.0.borrow_mut().cause = Some(cause.clone());
    }
}

pub struct Investigation {
    replayer: Replayer,
    steps: Pin<Box<dyn Future<Output = End>>>,
}

impl Investigation {
    /// Runs the steps up to their first request, which they must make.
    pub fn start<F: Future<Output = End> + 'static>(steps: impl FnOnce(Replayer) -> F) -> Self {
        let replayer = Replayer::default();
        let mut investigation = Self { steps: Box::pin(steps(replayer.clone())), replayer };
        investigation.poll();
        investigation
    }

    fn poll(&mut self) -> Option<End> {
        match self.steps.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(end) => Some(end),
            Poll::Pending => None,
        }
    }

    pub fn request(&self) -> Option<Request> {
        self.replayer.0.borrow().request.clone()
    }

    /// Answers the request, and runs on to the next one or to the end.
    pub fn reply(&mut self, reply: Reply) -> Option<End> {
        self.replayer.0.borrow_mut().reply = Some(reply);
        self.poll()
    }

    /// What it has published since the last call.
    pub fn news(&self) -> Option<Cause> {
        self.replayer.0.borrow_mut().cause.take()
    }
}
