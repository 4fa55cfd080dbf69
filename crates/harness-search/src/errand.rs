//! Lets the investigation of one test be written as plain steps, although each
//! of its replays is only a part of an attempt that serves many tests.

use std::cell::RefCell;
use std::future::poll_fn;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use harness_core::points::{Hold, ThreadPoints};
use harness_core::stats::Tally;

use crate::recipe::{Load, Recipe};

/// Replay the test with this recipe, or as a control without it.
#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    pub recipe: Recipe,
    pub control: bool,
    /// Running only the test's own file will not do.
    pub whole_suite: bool,
    /// Replays and controls are being compared, so they must all run the same files.
    pub confirming: bool,
}

impl Request {
    pub fn loads(&self) -> &[Load] {
        if self.control { &[] } else { &self.recipe.loads }
    }

    pub fn holds(&self) -> &[Hold] {
        if self.control { &[] } else { &self.recipe.holds }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Answer {
    pub failed: bool,
    /// Only some of the suite's files ran.
    pub focused: bool,
    /// The points of the first held thread in that attempt.
    pub points: Option<ThreadPoints>,
}

/// A cause, and the replays that show it.
#[derive(Clone, Debug)]
pub struct Proof {
    pub recipe: Recipe,
    pub with: Tally,
    pub without: Tally,
    pub margin_ms: Option<f64>,
    /// The mildest recipe that was seen to fail, which says most about the cause.
    pub mildest: Recipe,
    pub points: Option<ThreadPoints>,
    /// It holds with only the test's own file running.
    pub alone: bool,
}

impl Proof {
    pub fn unshrunk(recipe: &Recipe, with: Tally, without: Tally, points: Option<ThreadPoints>) -> Self {
        Self { recipe: recipe.clone(), with, without, margin_ms: None, mildest: recipe.clone(), points, alone: false }
    }
}

#[derive(Default)]
struct Exchange {
    request: Option<Request>,
    answer: Option<Answer>,
    proof: Option<Proof>,
    lead: Option<Proof>,
    whole_suite: bool,
    confirming: bool,
    /// Some answer came from a part of the suite.
    focused: bool,
}

#[derive(Clone, Default)]
pub struct Oracle(Rc<RefCell<Exchange>>);

impl Oracle {
    async fn ask(&self, recipe: &Recipe, control: bool, whole_suite: bool) -> Answer {
        let confirming = self.0.borrow().confirming;
        self.0.borrow_mut().request = Some(Request { recipe: recipe.clone(), control, whole_suite, confirming });
        let answer = poll_fn(|_| self.0.borrow_mut().answer.take().map_or(Poll::Pending, Poll::Ready)).await;
        self.0.borrow_mut().focused |= answer.focused;
        answer
    }

    /// Asks for the whole suite from now on. Returns whether that is a change from what has answered so far.
    pub fn widen(&self) -> bool {
        let mut exchange = self.0.borrow_mut();
        exchange.whole_suite = true;
        std::mem::take(&mut exchange.focused)
    }

    /// Marks the requests that `steps` makes as [`Request::confirming`].
    pub async fn confirming<T>(&self, steps: impl Future<Output = T>) -> T {
        self.0.borrow_mut().confirming = true;
        let outcome = steps.await;
        self.0.borrow_mut().confirming = false;
        outcome
    }

    pub async fn fails_in_whole_suite(&self, recipe: &Recipe) -> bool {
        self.ask(recipe, false, true).await.failed
    }

    pub async fn replay(&self, recipe: &Recipe) -> Answer {
        self.ask(recipe, false, false).await
    }

    pub async fn fails(&self, recipe: &Recipe) -> bool {
        self.replay(recipe).await.failed
    }

    pub async fn fails_without(&self, recipe: &Recipe) -> bool {
        self.ask(recipe, true, false).await.failed
    }

    /// The likeliest cause so far, which is not confirmed.
    pub fn hint(&self, lead: Option<Proof>) {
        self.0.borrow_mut().lead = lead;
    }

    /// The best that is known so far, in case the hunt ends now.
    pub fn publish(&self, proof: &Proof) {
        let mut exchange = self.0.borrow_mut();
        exchange.proof = Some(Proof { alone: exchange.focused, ..proof.clone() });
    }
}

pub struct Errand<T> {
    oracle: Oracle,
    steps: Pin<Box<dyn Future<Output = T>>>,
}

impl<T> Errand<T> {
    /// Call [`Self::advance`] with `None` to begin.
    pub fn new<F: Future<Output = T> + 'static>(steps: impl FnOnce(Oracle) -> F) -> Self {
        let oracle = Oracle::default();
        Self { steps: Box::pin(steps(oracle.clone())), oracle }
    }

    pub fn request(&self) -> Option<Request> {
        let exchange = self.oracle.0.borrow();
        let request = exchange.request.clone()?;
        Some(Request { whole_suite: request.whole_suite || exchange.whole_suite, ..request })
    }

    pub fn widen(&self) {
        self.oracle.widen();
    }

    /// Answers the request, and runs on to the next one or to the end.
    pub fn advance(&mut self, answer: Option<Answer>) -> Option<T> {
        self.oracle.0.borrow_mut().answer = answer;
        match self.steps.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(end) => Some(end),
            Poll::Pending => None,
        }
    }

    pub fn lead(&self) -> Option<Proof> {
        self.oracle.0.borrow().lead.clone()
    }

    /// What it has published since the last call.
    pub fn news(&self) -> Option<Proof> {
        self.oracle.0.borrow_mut().proof.take()
    }
}
