//! What we write into a job's log, annotations and summary. The names of jobs and processes stay text there.

use std::fs::File;
use std::io::{self, Write};

use super::saturation::Assessment;
use crate::progress::{inert, say};

/// GitHub drops a larger summary whole, with what the job itself wrote.
const LARGEST_SUMMARY: u64 = 1 << 20;
/// GitHub allows 4,096 UTF-16 units, and a character may take two.
const LONGEST_ANNOTATION: usize = 2000;

pub fn on_github() -> bool {
    std::env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true")
}

pub fn line(text: &str) {
    say(&format!("harness: {}", inert(text)));
}

pub fn warning(text: &str) {
    if on_github() { say(&annotation("warning", &[text])) } else { line(&format!("warning: {text}")) }
}

fn annotation(level: &str, lines: &[impl AsRef<str>]) -> String {
    let lines: Vec<String> = lines.iter().map(|line| inert(line.as_ref())).collect();
    let message: String = lines.join("\n").chars().take(LONGEST_ANNOTATION).collect();
    format!("::{level} title=harness::{}", message.replace('%', "%25").replace('\n', "%0A"))
}

/// Names go in an indented block, which has no closing mark that one of them could forge.
fn summary(assessment: &Assessment) -> String {
    let users: String = assessment.users.iter().map(|user| format!("    {}\n", inert(user))).collect();
    format!("\n\n### harness\n\n{}\n\n{users}\n", assessment.headline)
}

fn append(mut file: File, text: &str) -> io::Result<()> {
    if file.metadata()?.len() + text.len() as u64 > LARGEST_SUMMARY {
        return Err(io::Error::other("it would grow past GitHub's 1 MiB"));
    }
    file.write_all(text.as_bytes())
}

pub fn assessment(assessment: &Assessment) {
    if !on_github() {
        line(&assessment.headline);
        return assessment.users.iter().for_each(|user| line(&format!("  {user}")));
    }
    let lines: Vec<&String> = std::iter::once(&assessment.headline).chain(&assessment.users).collect();
    say(&annotation(if assessment.saturated { "warning" } else { "notice" }, &lines));
    let Some(path) = std::env::var_os("GITHUB_STEP_SUMMARY") else { return };
    if let Err(error) =
        File::options().append(true).create(true).open(path).and_then(|to| append(to, &summary(assessment)))
    {
        line(&format!("nothing was added to the step summary: {error}"));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NASTY: &str = "50%0A\r\n::error::x ##[error]y\u{202e}\n\n# <b>";

    #[test]
    fn a_name_cannot_end_an_annotation_or_start_a_command() {
        assert_eq!(
            annotation("notice", &["one", NASTY]),
            r"::notice title=harness::one%0A50%250A  ::error::x ##\[error]y   # <b>"
        );
    }

    #[test]
    fn an_annotation_fits_githubs_limit_in_any_script() {
        assert!(annotation("notice", &["🦀".repeat(5000)]).encode_utf16().count() < 4096);
    }

    #[test]
    fn a_name_stays_inside_the_summarys_code_block() {
        let text = summary(&Assessment { saturated: true, headline: "Busy.".into(), users: vec![NASTY.into()] });
        let after: Vec<&str> = text.split_once("Busy.\n\n").unwrap().1.trim_end().lines().collect();
        assert!(matches!(after[..], [only] if only.starts_with("    ") && only.ends_with("<b>")), "{text}");
    }

    #[test]
    fn a_nearly_full_summary_is_left_as_it_is() {
        let file = tempfile::tempfile().unwrap();
        file.set_len(LARGEST_SUMMARY - 3).unwrap();
        assert!(append(file.try_clone().unwrap(), "four").is_err());
        assert_eq!(file.metadata().unwrap().len(), LARGEST_SUMMARY - 3);
    }
}
