//! What is masked, what stays readable, and what can be turned back.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use harness_core::record::{TestId, TestResult, TestStatus};
use harness_core::secrets::Secrets;

const TOKEN: &str = "s3cr3tAAAAbbbbCCCC";
const URL: &str = "postgres://app:p%40ss%2Fword@localhost/db";
const PHRASE: &str = "correct \"horse\" & battery/é";
const LINES: &str = "ab\ncd\nfirst line of it\nlast";

fn secrets() -> Secrets {
    Secrets::from_env([
        ("DEPLOY", TOKEN),
        ("DATABASE_URL", URL),
        ("PGPASSWORD", PHRASE),
        ("SIGNING_KEY", LINES),
        ("NODE_ENV", "production"),
        ("AUTH_MODE", "federated"),
        ("POSTGRES_PASSWORD", "postgres"),
        ("NEXTAUTH_URL", "http://localhost:3000"),
        ("GITHUB_SHA", "5ab71b3c0ffee5ab71b3c0ffee"),
        ("JWT_SECRET", "my-secret-of-orders-service"),
        ("AUTH_REALM", "master"),
        ("npm_package_scripts_token", "vitest run"),
        ("PWD", "/home/me/project"),
    ])
}

#[test]
fn an_inherited_secret_becomes_its_variable_and_comes_back() {
    let text = format!("psql {URL} {TOKEN}{PHRASE} {LINES}");
    let masked = secrets().mask(&text).into_owned();
    assert_eq!(masked, "psql ${DATABASE_URL} ${DEPLOY}${PGPASSWORD} ${SIGNING_KEY}");
    assert_eq!(secrets().unmask(&masked), text);
    assert_eq!(secrets().still_masked(&masked), None);
}

#[test]
fn a_label_is_the_same_after_the_secret_has_changed() {
    let label = |url: &str| Secrets::from_env([("DATABASE_URL", url)]).mask(&format!("psql {url}")).into_owned();
    assert_eq!(label(URL), label("postgres://other:x@db/app"));
}

#[test]
fn ordinary_text_stays_readable() {
    for text in [
        "NODE_ENV=production federated postgres http://localhost:3000 5ab71b3c0ffee5ab71b3c0ffee /home/me/project",
        "vitest run packages/orders-service master",
        "npm_config_user_agent task-runner-2024-01-01 ASIA_PACIFIC_REGION_NAMES",
        "sorted(rows, key=len); login(user, password=given); token == other; token=>token",
        "http://localhost:5173/@vite/client ssh://git@example.com/a USE_AUTH=1 --token-file a --no-password db",
        "API_KEY=$API_KEY --password=${PGPASSWORD} --pass-with-no-tests src",
    ] {
        assert_eq!(secrets().mask(text), text);
    }
}

#[test]
fn credentials_that_no_variable_holds_are_masked_once() {
    for (text, expected) in [
        ("redis://:pw@cache:6379/0", "redis://:***@cache:6379/0"),
        ("mysql://root:a@b@db/x and amqp://u:a/b@mq", "mysql://root:***@db/x and amqp://u:***@mq"),
        ("https://ghp_16C7e42F292c6912E77@example.com/a", "https://***@example.com/a"),
        ("https://example.com/?access_token=abc&page=2", "https://example.com/?access_token=***&page=2"),
        (
            "env API_KEY=abc tool --password='a b' --token xyz",
            "env API_KEY=${API_KEY} tool --password='***' --token ***",
        ),
        (r#"{"apiKey": "9fK2mQ7xLw4Zr8", token: 'abc'}"#, r#"{"apiKey": "***", token: 'abc'}"#),
        (concat!("bad key sk_", "test_made1up2for3this4test"), "bad key ***"),
        ("{'Authorization': 'Bearer abc.def'}", "{'Authorization': 'Bearer ***'}"),
    ] {
        assert_eq!(secrets().mask(text), expected);
        assert_eq!(secrets().mask(expected), expected);
        assert!(secrets().still_masked(expected).is_some());
    }
}

#[test]
fn encoded_and_shortened_forms_are_masked() {
    for (text, expected) in [
        ("correct%20%22horse%22%20%26%20battery%2F%C3%A9", "${PGPASSWORD:url}"),
        (r#"correct \"horse\" & battery/\u00e9"#, "${PGPASSWORD:escaped}"),
        (r"ab\ncd\nfirst line of it\nlast", "${SIGNING_KEY:escaped}"),
        ("> first line of it\r\n", "> ${SIGNING_KEY:part}\r\n"),
        ("denied for p@ss/word", "denied for ${DATABASE_URL:part}"),
        ("'s3cr3tAAA...AbbbbCCCC'", "'${DEPLOY:part}${DEPLOY:part}'"),
        ("'my-secret-of-o...rders-service'", "'${JWT_SECRET:part}${JWT_SECRET:part}'"),
    ] {
        assert_eq!(secrets().mask(text), expected);
    }
    for user in ["", "a:", "abc:"] {
        let masked = secrets().mask(&STANDARD.encode(format!("{user}{TOKEN}"))).into_owned();
        assert!(masked.replace("${DEPLOY:base64}", "").len() <= 2 * user.len() + 4, "{masked}");
    }
}

#[test]
fn a_secret_in_an_argument_is_masked_where_the_command_repeats_it() {
    let secrets = secrets().with_arguments(["env", "API_KEY=two words", "tool", "--password", "swordfish"]);
    assert_eq!(secrets.mask("got two words, swordfish"), "got ${API_KEY}, ***");
}

#[test]
fn output_cut_anywhere_is_masked_as_if_it_came_whole() {
    let (secrets, filler) = (secrets(), "x ".repeat(250_000));
    let short = format!("a {TOKEN} b\n{LINES} c\nhttp://u:pw@host\n");
    let long = format!("{filler}{}{filler}", format!("{TOKEN} {} --token abc ", "y ".repeat(200)).repeat(300));
    for (output, sizes) in [(short, 1..40), (long, 40_000..40_008)] {
        for size in sizes {
            let (mut pending, mut stored) = (Vec::<u8>::new(), Vec::<u8>::new());
            for read in output.as_bytes().chunks(size) {
                pending.extend(read);
                let complete: Vec<u8> = pending.drain(..secrets.complete_part(&pending)).collect();
                stored.extend(secrets.mask_bytes(&complete).iter());
                assert!(pending.len() < 600_000);
            }
            stored.extend(secrets.mask_bytes(&pending).iter());
            assert!(stored == secrets.mask(&output).as_bytes(), "reads of {size} bytes");
        }
    }
}

#[test]
fn every_string_of_a_value_is_masked() {
    let command = ["tool", "--password", "a b", URL].map(String::from);
    let env = BTreeMap::from([("MY_TOKEN", "swordfish"), ("MODE", "fast")].map(|(a, b)| (a.to_owned(), b.to_owned())));
    let (command, env) = secrets().mask_all(&(command, env)).unwrap();
    assert_eq!(command, ["tool", "--password", "***", "${DATABASE_URL}"]);
    assert_eq!((env["MY_TOKEN"].as_str(), env["MODE"].as_str()), ("${MY_TOKEN}", "fast"));
}

#[test]
fn a_secret_spelled_like_a_status_leaves_the_status_alone() {
    let message = Some("it failed".into());
    let result =
        TestResult { id: TestId::any(), status: TestStatus::Failed, started_ms: None, duration_ms: None, message };
    let masked = Secrets::from_env([("TOKEN", "failed")]).mask_all(&result).unwrap();
    assert_eq!(masked, TestResult { message: Some("it ${TOKEN}".into()), ..result });
}
