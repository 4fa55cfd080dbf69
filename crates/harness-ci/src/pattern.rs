//! Selects tests by a pattern that the user typed or pasted.

use std::fmt;

use harness_core::record::TestId;
use harness_core::text::{count, one_line};
use regex::RegexBuilder;

const NEAREST: usize = 5;
/// Likeness is measured on this many characters at most.
const COMPARED: usize = 200;

#[derive(Debug, thiserror::Error)]
pub struct NoMatch {
    pattern: String,
    tests: usize,
    pub nearest: Vec<TestId>,
}

impl fmt::Display for NoMatch {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "`{}` matches none of the {} that the command ran",
            one_line(&self.pattern),
            count(self.tests, "test")
        )?;
        if !self.nearest.is_empty() {
            f.write_str("; the nearest names are:")?;
        }
        self.nearest.iter().try_for_each(|test| write!(f, "\n  {}", one_line(&test.to_string())))
    }
}

/// Every runner has its own way to join a file, suites and a title.
fn plain(text: &str) -> String {
    let text = regex!(r"(?::[0-9]+)* [>›] |::|(?:^|[ \t])\./|[/\s]").replace_all(text, " ").to_lowercase();
    Vec::from_iter(text.split_whitespace()).join(" ")
}

/// The first of these readings that matches any test decides: a whole name, a part of `file > suite > title` in which
/// `*` is any text, a regular expression. Letter case and the separators between the parts do not matter.
pub fn select<'a>(pattern: &str, tests: impl IntoIterator<Item = &'a TestId>) -> Result<Vec<TestId>, NoMatch> {
    let tests = Vec::from_iter(tests.into_iter().map(|test| (test, plain(&test.to_string()), plain(&test.name))));
    let wanted = plain(pattern);
    let expression = RegexBuilder::new(pattern).case_insensitive(true).build().ok();
    let has_parts = |whole: &str| {
        wanted.split('*').try_fold(whole, |rest, part| Some(&rest[rest.find(part)? + part.len()..])).is_some()
    };
    let fits_expression = |test: &TestId| {
        expression.as_ref().is_some_and(|regex| regex.is_match(&test.name) || regex.is_match(&test.to_string()))
    };
    let readings = [
        Vec::from_iter(tests.iter().filter(|(_, whole, name)| *whole == wanted || *name == wanted)),
        Vec::from_iter(tests.iter().filter(|(_, whole, _)| has_parts(whole))),
        Vec::from_iter(tests.iter().filter(|(test, ..)| fits_expression(test))),
    ];
    if let Some(found) = readings.into_iter().find(|found| !found.is_empty() && !wanted.is_empty()) {
        return Ok(found.into_iter().map(|(test, ..)| (*test).clone()).collect());
    }
    let start = |text: &str| String::from_iter(text.chars().take(COMPARED));
    let wanted = start(&wanted);
    let mut ranked = Vec::from_iter(tests.iter().map(|(test, whole, name)| {
        let title = plain(test.name.rsplit(" > ").next().unwrap_or(""));
        let likeness = [whole, name, &title].map(|text| strsim::sorensen_dice(&wanted, &start(text)));
        (likeness.into_iter().fold(0.0, f64::max), *test)
    }));
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    let nearest = ranked.into_iter().take(NEAREST).map(|(_, test)| test.clone()).collect();
    Err(NoMatch { pattern: pattern.into(), tests: tests.len(), nearest })
}
