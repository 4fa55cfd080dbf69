use std::process::Command;

use harness_core::record::*;
use harness_report::store::Store;
use harness_report::{Summary, export};

use crate::support::*;

/// The page as Chromium has parsed it.
fn dom(summary: &Summary) -> String {
    let folder = tempfile::tempdir().unwrap();
    let page = folder.path().join("report.html");
    std::fs::write(&page, exported(summary, export::html)).unwrap();
    let output = Command::new("chromium")
        .args(["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking", "--dump-dom"])
        .arg(format!("--user-data-dir={}", folder.path().display()))
        .arg(page)
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn chromium_shows_the_table_and_keeps_hostile_text_as_text() {
    if !have("chromium") {
        return;
    }
    let hunt = dom(&hostile(3, RunKind::Hunt));
    assert_eq!(hunt.matches("<h2>&lt;script&gt;alert(1)&lt;/script&gt;").count(), 1);
    let dom = dom(&hostile(3, RunKind::Run)) + &hunt;
    assert_eq!(dom.matches("<td class=\"test\">&lt;script&gt;alert(1)&lt;/script&gt;").count(), 1);
    assert_eq!(dom.matches("<a class=\"failed\" href=\"#attempt-").count(), 3);
    let elements = regex_lite::Regex::new(r#"="[^"]*""#).unwrap().replace_all(&dom, "");
    assert!(!elements.contains("<script") && !elements.contains("<img") && dom.contains("{{ 7*7 }}"));
}

#[test]
fn no_page_has_markup_from_outside_or_needs_another_file() {
    for summary in every_hostile() {
        let page = exported(&summary, export::html);
        assert!(page.contains("&lt;script&gt;") && page.contains("default-src 'none'"));
        for foreign in ["<script", "<img", "<link", "url(", "href=\"h", "\x1b", "\0"] {
            assert!(!page.contains(foreign), "{foreign}");
        }
    }
}

#[test]
fn a_timeline_lays_the_failed_test_and_the_stall_over_the_counters() {
    let mut one = attempts(&[("a:bad", "F")]).remove(0);
    one.delays = vec![Delay { at_ms: 500.0, length_ms: 250.0, target: None, hold: None }];
    let sample =
        |at_ms, usec| Sample { at_ms, counters: Counters { throttled_usec: Some(usec), ..Counters::default() } };
    one.timeline = vec![sample(500.0, 0), sample(750.0, 250_000), sample(1000.0, 250_000)];
    let page = exported(&run(&[one]), export::html);
    assert!(page.contains(r#"class="failed" style="left:10.0%;width:5.0%""#), "{page}");
    assert!(page.contains(r#"style="left:50.0%;width:25.0%" title="250 ms stall of the command""#));
    assert!(page.contains(r#"aria-label="throttled"><path d="M0.0 100V100H500.0V4H750.0V100H1000.0V100"/>"#));
    assert!(!page.contains("disk writes"), "what was not measured is not drawn as zero");
}

#[test]
fn the_page_quotes_the_end_of_a_failed_attempts_log() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::at(folder.path());
    let mut writer = store.create(&header(RunKind::Run)).unwrap();
    std::fs::write(writer.log_path(1), "early\n".repeat(100_000) + "\x1b[31m<last> words\x1b[0m\r\n").unwrap();
    writer.append(&attempts(&[("a:t", "F")])[0]).unwrap();
    let page = exported(&store.load(writer.id()).unwrap(), export::html);
    assert!(page.contains("&lt;last&gt; words</pre>") && page.len() < 50_000);
}
