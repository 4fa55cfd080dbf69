//! Tells a secret from an ordinary setting, by its name and by the look of its value.

use std::path::Path;

use super::context;

/// A shorter value would match by chance. It is still masked after its name, and inside a URL.
const SHORTEST: usize = 6;
/// The fewest letters and digits in a row that can look generated.
const SHORTEST_RANDOM_RUN: usize = 12;

/// A word that ends like this names a secret: `PGPASSWORD`, `authToken`.
const SECRET_ENDINGS: [&str; 10] = [
    "secret",
    "secrets",
    "token",
    "password",
    "passwd",
    "passphrase",
    "apikey",
    "credential",
    "credentials",
    "webhook",
];
/// These name a secret only as whole words.
const SECRET_WORDS: [&str; 9] = ["key", "pass", "pwd", "pw", "pat", "auth", "salt", "dsn", "cookie"];
/// A name that ends in one of these tells about a secret, and holds none: `TOKEN_FILE`, `AUTH_MODE`.
const DESCRIBING_WORDS: &str = "file path dir home sock name user username host hostname port mode type method \
    provider enabled length ttl timeout expiry version";
/// Under a name that ends in one of these, a value that looks generated is still public.
const PUBLIC_WORDS: &str = "sha commit ref branch version hostname file path dir";
/// Settings and well-known defaults. Masking them would hide ordinary words, and show what the value is.
const ORDINARY_VALUES: &str = "production development staging testing default enabled disabled required optional \
    localhost postgres postgresql mongodb mariadb password secret example";

/// Whether a variable or an option of this name holds a secret.
pub fn is_secret_name(name: &str) -> bool {
    let words = words(name);
    let secret = |word: &String| {
        SECRET_ENDINGS.iter().any(|ending| word.ends_with(ending)) || SECRET_WORDS.contains(&word.as_str())
    };
    // By themselves, these are the working directory and an argument of many functions.
    !matches!(name, "PWD" | "key") && words.iter().any(secret) && !ends_in(&words, DESCRIBING_WORDS)
}

pub fn is_secret(name: &str, value: &str) -> bool {
    if !is_distinctive(value) {
        return false;
    }
    if is_secret_name(name) && !value.contains("://") {
        return !(value.starts_with('/') && Path::new(value).exists());
    }
    let generated =
        !value.starts_with('/') && !ends_in(&words(name), PUBLIC_WORDS) && random_runs(value).next().is_some();
    generated || value.contains("PRIVATE KEY-----") || context::has_credential(value)
}

/// Whether the value can be masked wherever it stands, with no harm to ordinary text.
pub fn is_distinctive(value: &str) -> bool {
    value.trim().len() >= SHORTEST && !ORDINARY_VALUES.split(' ').any(|word| word.eq_ignore_ascii_case(value))
}

/// The stretches of a value that look generated: letters among digits, or both cases in like measure.
pub fn random_runs(value: &str) -> impl Iterator<Item = &str> {
    value.split(|c: char| !c.is_ascii_alphanumeric()).filter(|run| {
        let count = |is: fn(&u8) -> bool| run.bytes().filter(is).count();
        let (upper, lower) = (count(u8::is_ascii_uppercase), count(u8::is_ascii_lowercase));
        let mixed = (1..run.len()).contains(&(upper + lower)) || 3 * upper.min(lower) >= run.len();
        run.len() >= SHORTEST_RANDOM_RUN && mixed
    })
}

fn ends_in(words: &[String], list: &str) -> bool {
    words.last().is_some_and(|last| list.split(' ').any(|word| word == last))
}

/// In lower case. `API_KEY`, `api-key` and `apiKey` give the same.
fn words(name: &str) -> Vec<String> {
    let (mut spaced, mut after_lower) = (String::new(), false);
    for c in name.chars() {
        if after_lower && c.is_ascii_uppercase() {
            spaced.push(' ');
        }
        spaced.push(if c.is_ascii_alphabetic() { c.to_ascii_lowercase() } else { ' ' });
        after_lower = c.is_ascii_lowercase();
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}
