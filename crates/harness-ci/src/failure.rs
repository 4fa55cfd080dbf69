//! A failed test as a log tells of it.

use std::fmt;

use harness_core::record::TestId;
use harness_explain::references;

/// Stand in for a test's name where a file fails to load, and where a suite's own hook fails.
pub(crate) const THE_FILE: &str = "(the file)";
pub(crate) const THE_HOOKS: &str = "(setup or teardown)";

/// The format that a failure was read from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Runner {
    Vitest,
    Jest,
    Mocha,
    NodeTest,
    Playwright,
    Pytest,
    Go,
    /// `cargo test` or nextest.
    Cargo,
    Surefire,
    Gradle,
    Junit,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    pub runner: Runner,
    /// As the log names it: the file may be another machine's path, relative to a package, a class, or empty.
    pub test: TestId,
    /// Its most telling line first, then the stack. Empty where the log only lists the test.
    pub message: String,
    /// What stood before its lines, which often names the package.
    pub prefix: String,
}

impl Failure {
    pub(crate) fn new(runner: Runner, test: TestId, message: String) -> Self {
        Self { runner, test, message, prefix: String::new() }
    }

    /// The innermost line of the project's own in the message.
    pub fn place(&self) -> Option<Place> {
        places(&self.message).into_iter().next()
    }
}

/// A source line as a message names it, on whichever machine. The file need not exist here.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub file: String,
    pub line: u32,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// The lines that a message names outside runtimes and dependencies, innermost first.
pub fn places(message: &str) -> Vec<Place> {
    let foreign = regex!(concat!(
        r"node_modules|node:|^<|(?:site|dist)-packages|/lib/python[0-9]|/rustc/|/\.cargo/|/pkg/mod/|_testmain\.go",
        r"|/src/(?:testing|runtime|reflect|sync|time)/[a-z_0-9]+\.go|^(?:java|jdk|sun|kotlin|junit",
        r"|org/(?:junit|opentest4j|assertj|hamcrest|gradle|apache/maven|awaitility|mockito|testng))/.*\.(?:java|kt)$"
    ));
    let all =
        references(message).into_iter().map(|found| Place { file: found.path.replace('\\', "/"), line: found.line });
    all.filter(|place| !foreign.is_match(&place.file)).collect()
}

/// The folders and the name of a file, without those that only lead up or stay.
pub(crate) fn components(path: &str) -> Vec<&str> {
    path.split(['/', '\\']).filter(|part| !matches!(*part, "" | "." | "..")).collect()
}

/// How many last items two lists share.
pub(crate) fn common_ending<T: PartialEq>(a: &[T], b: &[T]) -> usize {
    a.iter().rev().zip(b.iter().rev()).take_while(|(a, b)| a == b).count()
}
