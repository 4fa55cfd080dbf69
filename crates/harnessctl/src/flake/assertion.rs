//! Finds the assertion that once failed in the source as it is now.

use std::collections::BTreeSet;

use harness_core::profile::Failure;
use harness_core::secrets::Secrets;
use harness_core::source::SourceLine;
use harness_search::Assertion;

use super::fingerprint::without_comment;

/// What the usual runners' and libraries' checks have in their names, in lower case.
const CHECKS: [&str; 17] = [
    "assert",
    "expect",
    "should",
    "require.",
    "verify",
    "getby",
    "getallby",
    "findby",
    "findallby",
    "waitfor",
    ".fatal",
    ".error",
    ".fail",
    "equal",
    "panic",
    "throw ",
    "raise ",
];
const DECLARATIONS: [&str; 9] =
    ["def ", "async def ", "func ", "fn ", "function ", "async function ", "it(", "test(", "@"];
/// A rewritten check may be spread over this many lines.
const LINES_OF_A_STATEMENT: usize = 5;

fn is_check(line: &str) -> bool {
    let line = line.to_lowercase();
    CHECKS.iter().any(|check| line.contains(check))
}

fn has_text(line: &str, text: &str) -> bool {
    without_comment(&Secrets::current().mask(line)) == without_comment(text)
}

/// The lines that have this text, and the lines that check anything.
pub fn count(source: &str, text: &str) -> (u32, u32) {
    let lines = || source.lines().map(without_comment);
    (lines().filter(|line| has_text(line, text)).count() as u32, lines().filter(|line| is_check(line)).count() as u32)
}

/// The number of the line with this text that lies nearest to `line`.
pub fn nearest_line(source: &str, line: u32, text: &str) -> Option<u32> {
    (1..)
        .zip(source.lines())
        .filter(|(_, other)| has_text(other, text))
        .map(|(at, _)| at)
        .min_by_key(|at: &u32| at.abs_diff(line))
}

/// The names and values that a check is about.
fn subjects(text: &str) -> BTreeSet<&str> {
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty());
    words.filter(|word| !is_check(word) && !["await", "const", "self", "t", "screen"].contains(word)).collect()
}

pub fn find(source: &str, failure: &Failure) -> Assertion {
    let Some(old) = &failure.assertion else { return Assertion::Unknown };
    let lines: Vec<&str> = source.lines().map(without_comment).collect();
    let at = |line: u32| {
        let ends_function = |text: &&str| DECLARATIONS.iter().any(|start| text.starts_with(start));
        let function_end = line + lines[line as usize..].iter().take_while(|text| !ends_function(text)).count() as u32;
        Assertion::At(
            SourceLine { line, text: lines[line as usize - 1].to_owned(), file: old.file.clone() },
            function_end,
        )
    };
    let (copies, checks) = count(source, &old.text);
    if let Some(line) = nearest_line(source, old.line, &old.text).filter(|_| copies >= failure.copies) {
        return at(line);
    }
    if checks < failure.assertions {
        return Assertion::Removed;
    }
    let wanted = subjects(&old.text);
    let shared = |start: usize| {
        let statement =
            lines[start..lines.len().min(start + LINES_OF_A_STATEMENT)].iter().take_while(|line| !line.is_empty());
        // A line that leaves a bracket open goes on.
        let mut is_open = true;
        let statement =
            statement.take_while(|line| std::mem::replace(&mut is_open, line.ends_with(['(', '{', ',', '>', '['])));
        statement.flat_map(|line| subjects(line)).filter(|word| wanted.contains(word)).collect::<BTreeSet<_>>().len()
    };
    let candidates = (0..lines.len()).filter(|start| is_check(lines[*start]) && !has_text(lines[*start], &old.text));
    let alike = candidates.filter(|start| 2 * shared(*start) >= wanted.len());
    alike.map(|start| start as u32 + 1).min_by_key(|line| line.abs_diff(old.line)).map_or(Assertion::Replaced, at)
}

#[cfg(test)]
mod tests {
    use super::*;

    const OLD: &str =
        "it('a', async () => {\n  await sleep(50);\n  expect(screen.getByText('Ada')).toBeVisible();\n});\n";

    fn now(source: &str) -> Assertion {
        let text = "expect(screen.getByText('Ada')).toBeVisible();";
        let (copies, assertions) = count(OLD, text);
        let assertion = Some(SourceLine { file: "a.test.js".into(), line: 3, text: text.into() });
        find(source, &Failure { assertion, copies, assertions, ..Failure::default() })
    }

    #[test]
    fn an_assertion_is_found_after_it_has_moved_or_been_made_to_wait() {
        assert!(matches!(now(&format!("\n\n{OLD}")), Assertion::At(SourceLine { line: 5, .. }, 6)));
        assert!(matches!(
            now(&OLD.replace("screen.getBy", "await screen.findBy")),
            Assertion::At(SourceLine { line: 3, .. }, _)
        ));
    }

    #[test]
    fn an_assertion_that_is_deleted_commented_out_or_emptied_is_gone() {
        assert_eq!(now(&OLD.replace("  expect(screen.getByText('Ada')).toBeVisible();\n", "")), Assertion::Removed);
        assert_eq!(now(&OLD.replace("  expect", "  // expect")), Assertion::Removed);
        assert_eq!(now(&OLD.replace("screen.getByText('Ada')).toBeVisible", "true).toBeTruthy")), Assertion::Replaced);
    }
}
