//! Tells the kind of fault, and the line that did not wait. Each rule looks for one pattern, and the first that fits wins.

use harness_core::points::PointKind;
use harness_core::source::{Activity, ActivityKind, FaultKind, Lateness, SourceLine};

use crate::late::{Late, request_to, runs_on_event_loop};
use crate::message::{headline, pattern};
use crate::project::Project;
use crate::timeline::{SLACK_MS, Timeline, end, is_own, least_by, ran_out, release, site};
use crate::{Case, Cause};

pattern!(REFUSED, r"(?i)ECONNREFUSED|connection[ _]?refused|ConnectException|server (is )?not (started|running|ready)");
pattern!(
    RUNNER_TIMEOUT,
    r"(?i)(test|hook) timed out (in|after)|exceeded timeout of|timeout of \d+ ?ms exceeded|Failed: Timeout|timed out after \d+ (milli)?seconds"
);
pattern!(
    QUERY,
    r"\b(get|query)(All)?By[A-Z]\w*\(|\.querySelector(All)?\(|await .*\.(isVisible|textContent|innerText|count)\("
);
pattern!(
    POLL,
    r"\b(find(All)?By[A-Z]\w*|waitFor\w*|waitUntil|expect\.poll|toPass|Eventually\w*)\(|await\(\)\.|await expect\(.*\)\.(not\.)?to(Be|Have|Contain)"
);
pattern!(READS_CLOCK, r"(?i)now\b|time|date|clock|instant|perf_counter|monotonic|since|elapsed|today");

/// A sleep that one line repeats this often is a poll.
const POLL_SLEEPS: usize = 3;
/// How many lines a statement that waits and then checks may take.
const STATEMENT_LINES: u32 = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pattern {
    LeftByEarlierTest,
    Hang,
    ServerNotReady,
    /// The runner's limit on the test.
    TestTimeout,
    TooMuchWork,
    /// A wait's own limit, or a poll's number of tries.
    WaitRunsOut,
    ResponsesSwap,
    SleepBeforeAssertion,
    SynchronousQuery,
    TwoClockReadings,
    /// The test's thread is late, and a timer fires first.
    TimerOvertakes,
    Unordered,
    Unknown,
}

impl Pattern {
    pub fn kind(self) -> Option<FaultKind> {
        Some(match self {
            Self::LeftByEarlierTest => FaultKind::LeftByEarlierTest,
            Self::ServerNotReady => FaultKind::ServerNotReady,
            Self::TestTimeout | Self::WaitRunsOut => FaultKind::TimeoutTooShort,
            Self::TooMuchWork => FaultKind::TooMuchWork,
            Self::ResponsesSwap => FaultKind::ResponsesSwap,
            Self::SleepBeforeAssertion => FaultKind::SleepBeforeAssertion,
            Self::SynchronousQuery => FaultKind::SynchronousQuery,
            Self::TwoClockReadings => FaultKind::TwoClockReadings,
            Self::Hang | Self::TimerOvertakes | Self::Unordered => FaultKind::Unordered,
            Self::Unknown => return None,
        })
    }
}

pub(crate) struct Diagnosis {
    pub pattern: Pattern,
    pub wait: Option<SourceLine>,
}

fn found(pattern: Pattern, wait: Option<SourceLine>) -> Option<Diagnosis> {
    Some(Diagnosis { pattern, wait })
}

pub(crate) struct Evidence<'a> {
    pub case: &'a Case<'a>,
    pub project: &'a Project<'a>,
    pub failing: &'a Timeline<'a>,
    pub passing: Option<&'a Timeline<'a>>,
    pub late: Option<&'a Late<'a>>,
    pub fails: Option<&'a SourceLine>,
}

impl<'a> Evidence<'a> {
    pub fn diagnose(&self) -> Diagnosis {
        let rules = [
            Self::left_by_earlier_test,
            Self::hang,
            Self::server_not_ready,
            Self::test_timeout,
            Self::wait_runs_out,
            Self::poll_fails,
            Self::responses_swap,
            Self::sleep_before_assertion,
            Self::synchronous_query,
            Self::two_clock_readings,
            Self::timer_overtakes,
            Self::unordered,
        ];
        rules.iter().find_map(|rule| rule(self)).unwrap_or(Diagnosis { pattern: Pattern::Unknown, wait: None })
    }

    fn message(&self) -> &str {
        self.case.message.unwrap_or_default()
    }

    fn hold(&self) -> Option<&'a Lateness> {
        self.late.and_then(|late| late.hold).or(self.failing.holds.last().copied())
    }

    fn late_activity(&self) -> Option<&'a Activity> {
        self.late?.activity
    }

    /// Whether the test's own code was late, rather than something that it has started.
    fn test_itself_is_late(&self) -> bool {
        match (self.late_activity(), self.hold()) {
            (Some(activity), _) if activity.kind == ActivityKind::Spawn => self.hold().is_some_and(|hold| hold.own),
            (_, Some(hold)) if hold.kind == PointKind::Connection => false,
            (_, Some(hold)) if !hold.stack.is_empty() => hold.own,
            (Some(activity), _) => is_own(activity),
            (None, hold) => hold.is_some_and(|hold| hold.own),
        }
    }

    fn line_in_test(&self, activity: &Activity) -> Option<SourceLine> {
        self.project.line_in_test(&activity.stack)
    }

    /// How many lines above the failing one it was started, if it was started there.
    fn lines_above_failure(&self, activity: &Activity) -> Option<u32> {
        let fails = self.fails?;
        let in_file = activity.stack.iter().filter(|frame| frame.file == fails.file);
        in_file.filter_map(|frame| fails.line.checked_sub(frame.line)).min()
    }

    /// Of the test's own activities, the nearest before the assertion. Those of its teardown come later in time only.
    fn nearest_before_failure(&self, wanted: impl Fn(&Activity) -> bool) -> Option<&'a Activity> {
        let candidates = || self.failing.own().filter(|activity| wanted(activity)).rev();
        let above = candidates().filter_map(|activity| Some((self.lines_above_failure(activity)?, activity)));
        let elsewhere = |activity: &&Activity| {
            self.fails.is_none_or(|fails| activity.stack.iter().all(|frame| frame.file != fails.file))
        };
        above.min_by_key(|(lines, _)| *lines).map(|(_, activity)| activity).or_else(|| candidates().find(elsewhere))
    }

    /// A sleep of the test's that gave the late work its time, and ended before that work did.
    fn insufficient_sleep(&self) -> Option<&'a Activity> {
        let late_until_ms = match (self.late_activity(), self.hold()) {
            (Some(activity), Some(hold)) => end(activity).max(release(hold)),
            (None, Some(hold)) => release(hold),
            (_, None) => f64::INFINITY,
        };
        self.nearest_before_failure(|activity| {
            let is_late = self.late_activity().is_some_and(|late| std::ptr::eq(late, activity));
            activity.kind == ActivityKind::Sleep
                && activity.end_ms.is_some()
                && activity.start_ms <= late_until_ms
                && !is_late
        })
    }

    /// Where the test's own thread was when the test ended.
    fn stuck_at(&self) -> Option<SourceLine> {
        let stuck = self.failing.own().rfind(|activity| end(activity) >= self.failing.end_ms - SLACK_MS)?;
        self.line_in_test(stuck)
    }

    fn left_by_earlier_test(&self) -> Option<Diagnosis> {
        self.case.earlier_test.and_then(|_| found(Pattern::LeftByEarlierTest, None))
    }

    fn hang(&self) -> Option<Diagnosis> {
        self.case.message.is_none().then(|| Diagnosis { pattern: Pattern::Hang, wait: self.stuck_at() })
    }

    fn server_not_ready(&self) -> Option<Diagnosis> {
        let is_listening =
            self.hold().is_some_and(|hold| matches!(hold.place.split(' ').next(), Some("listen" | "bind")));
        if !REFUSED.is_match(self.message()) && !is_listening {
            return None;
        }
        let sleep = self.insufficient_sleep().and_then(|sleep| self.line_in_test(sleep));
        found(Pattern::ServerNotReady, sleep.or(self.fails.cloned()))
    }

    fn test_timeout(&self) -> Option<Diagnosis> {
        if !RUNNER_TIMEOUT.is_match(&headline(self.message())) {
            return None;
        }
        let pattern = if self.case.cause == Cause::SteadyLoad { Pattern::TooMuchWork } else { Pattern::TestTimeout };
        found(pattern, self.stuck_at())
    }

    fn wait_runs_out(&self) -> Option<Diagnosis> {
        let at_site = |activity: &'a Activity| self.failing.own().filter(move |other| site(other) == site(activity));
        // A poll has short timers that all run out, and one limit.
        let is_limit = |activity: &Activity| {
            let mut same_line = self.failing.own().filter(|other| other.stack.last() == activity.stack.last());
            !runs_on_event_loop(activity) || same_line.all(|other| other.limit_ms <= activity.limit_ms)
        };
        let expired = self.nearest_before_failure(|activity| {
            let is_near =
                self.fails.is_none() || self.lines_above_failure(activity).is_some_and(|n| n <= STATEMENT_LINES);
            let is_wait = matches!(activity.kind, ActivityKind::Wait | ActivityKind::Network);
            is_wait && activity.limit_ms > Some(SLACK_MS) && ran_out(activity) && is_near && is_limit(activity)
        });
        // One that runs out in a passing run too is a sleep in disguise, or the very thing that is tested.
        let always = |activity: &Activity| {
            self.passing
                .is_some_and(|passing| passing.own().any(|other| site(other) == site(activity) && ran_out(other)))
        };
        match expired {
            Some(wait) if !always(wait) => found(Pattern::WaitRunsOut, self.line_in_test(wait)),
            Some(wait) if !self.test_itself_is_late() => found(Pattern::SleepBeforeAssertion, self.line_in_test(wait)),
            _ => {
                let sleep = self.insufficient_sleep().filter(|sleep| at_site(sleep).count() >= POLL_SLEEPS)?;
                // What the poll itself starts is not what it waits for.
                if self.late.is_some_and(|late| late.stack.contains(&sleep.stack[0])) {
                    return None;
                }
                let usual = self.passing?.own().filter(|other| site(other) == site(sleep)).count();
                (at_site(sleep).count() > usual)
                    .then(|| Diagnosis { pattern: Pattern::WaitRunsOut, wait: self.line_in_test(sleep) })
            }
        }
    }

    /// An assertion that retries can fail only by running out of time.
    fn poll_fails(&self) -> Option<Diagnosis> {
        found(Pattern::WaitRunsOut, Some(self.fails.filter(|fails| POLL.is_match(&fails.text))?.clone()))
    }

    fn responses_swap(&self) -> Option<Diagnosis> {
        let is_request = |activity: &Activity| activity.kind == ActivityKind::Network && runs_on_event_loop(activity);
        let to_held_server = self.hold().and_then(|hold| request_to(hold, self.failing));
        let late = to_held_server.or(self.late_activity()).filter(|late| is_request(late))?;
        let passing = self.passing?;
        let usual_end = |activity| passing.all().find(|other| site(other) == site(activity)).map(end);
        let late_usually_ms = usual_end(late)?;
        let overtaker = self.failing.all().find(|other| {
            let was_in_flight =
                end(other) > late.start_ms && end(other) < end(late) && !other.lane.starts_with("server");
            is_request(other) && was_in_flight && usual_end(other).is_some_and(|its_ms| its_ms > late_usually_ms)
        })?;
        // A request that the test makes after a sleep has no reason to come second but that sleep.
        let after_sleep = self.insufficient_sleep().is_some_and(|sleep| end(sleep) <= overtaker.start_ms + SLACK_MS);
        (!after_sleep).then(|| Diagnosis { pattern: Pattern::ResponsesSwap, wait: self.line_in_test(overtaker) })
    }

    fn sleep_before_assertion(&self) -> Option<Diagnosis> {
        let sleep = self.insufficient_sleep()?;
        // A late event loop also delays what it has yet to start, such as a render or a timer's next round.
        let delays_others = runs_on_event_loop(sleep) && self.is_query();
        (!self.test_itself_is_late() || delays_others)
            .then(|| Diagnosis { pattern: Pattern::SleepBeforeAssertion, wait: self.line_in_test(sleep) })
    }

    fn is_query(&self) -> bool {
        let text = self.fails.map_or("", |fails| &fails.text);
        QUERY.is_match(text) || self.message().contains("Unable to find")
    }

    fn synchronous_query(&self) -> Option<Diagnosis> {
        self.is_query().then(|| Diagnosis { pattern: Pattern::SynchronousQuery, wait: self.fails.cloned() })
    }

    fn two_clock_readings(&self) -> Option<Diagnosis> {
        let (from_ms, to_ms) = match (self.hold(), self.late_activity()) {
            (Some(hold), _) => (hold.start_ms, release(hold)),
            (None, activity) => (activity?.start_ms, end(activity?)),
        };
        // A framework reads the clock under every line, so only lines that ask for the time count.
        let asks = |activity: &&Activity| {
            let line = || self.project.line_of(&activity.stack[0]);
            activity.kind == ActivityKind::Clock && line().is_some_and(|line| READS_CLOCK.is_match(&line.text))
        };
        let at_clock = self.hold().is_some_and(|hold| hold.kind == PointKind::Clock);
        let on_thread = |activity: &&Activity| self.hold().is_none_or(|hold| hold.tid == activity.tid);
        let readings = || self.failing.all().filter(on_thread).filter(asks);
        readings()
            .find(|reading| reading.start_ms <= from_ms + SLACK_MS)
            .filter(|_| at_clock || self.test_itself_is_late())?;
        let second = readings().find(|reading| reading.start_ms >= to_ms - SLACK_MS && reading.start_ms > from_ms)?;
        found(Pattern::TwoClockReadings, self.project.line_of_call(&second.stack))
    }

    fn timer_overtakes(&self) -> Option<Diagnosis> {
        let (first, last) = (self.failing.holds.first()?, self.failing.holds.last()?);
        let due_ms = |timer: &&Activity| timer.start_ms + timer.limit_ms.unwrap_or(f64::INFINITY);
        let timers = self.failing.all().filter(|timer| !is_own(timer) && ran_out(timer) && self.test_itself_is_late());
        let timer = least_by(timers.filter(|timer| (first.start_ms..=release(last)).contains(&due_ms(timer))), due_ms)?;
        found(Pattern::TimerOvertakes, self.project.line_of_call(&timer.stack))
    }

    /// Whether the test had ended, or gone past its assertion, by the end of the hold.
    fn fails_during(&self, hold: &Lateness) -> bool {
        let Some(fails) = self.fails else { return false };
        let is_past = |activity: &Activity| {
            let lines = activity.stack.iter().filter(|frame| frame.file == fails.file).map(|frame| frame.line);
            lines.min_by_key(|line| line.abs_diff(fails.line)).is_some_and(|nearest| nearest > fails.line)
        };
        let mut during =
            self.failing.own().filter(|activity| (hold.start_ms..release(hold)).contains(&activity.start_ms));
        self.failing.end_ms <= release(hold) + SLACK_MS || during.any(is_past)
    }

    fn unordered(&self) -> Option<Diagnosis> {
        let Some(hold) = self.hold() else {
            return (self.case.cause == Cause::SteadyLoad)
                .then_some(Diagnosis { pattern: Pattern::TooMuchWork, wait: None });
        };
        let during = |activity: &&Activity| (hold.start_ms..release(hold)).contains(&activity.start_ms);
        let ahead = if self.test_itself_is_late() {
            let mut others = self.failing.all().filter(|activity| !is_own(activity));
            others.find(during).and_then(|activity| self.project.line_of_call(&activity.stack))
        } else if self.fails_during(hold) {
            self.fails.cloned()
        } else {
            let ahead =
                self.nearest_before_failure(|activity| during(&activity) && activity.kind != ActivityKind::Clock);
            ahead.and_then(|activity| self.line_in_test(activity))
        };
        found(Pattern::Unordered, ahead)
    }
}
