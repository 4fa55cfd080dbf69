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
const SECRET_WORDS: [&str; 8] = ["key", "pass", "pwd", "pw", "pat", "salt", "dsn", "cookie"];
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
    let ends_with =
        |word: &str, ending: &str| word[word.len().saturating_sub(ending.len())..].eq_ignore_ascii_case(ending);
    let secret =
        |word: &str| SECRET_ENDINGS.iter().any(|ending| ends_with(word, ending)) || is_among(word, &SECRET_WORDS);
    // The working directory, an argument of many functions, and the fields of a package.json.
    let is_known = matches!(name, "PWD" | "key") || name.starts_with("npm_package_");
    (words(name).any(secret) || ends_in(name, "auth")) && !is_known && !ends_in(name, DESCRIBING_WORDS)
}

pub fn is_secret(name: &str, value: &str) -> bool {
    if !is_distinctive(value) {
        return false;
    }
    if is_secret_name(name) && !value.contains("://") {
        return !(value.starts_with('/') && Path::new(value).exists());
    }
    let generated = !value.starts_with('/') && !ends_in(name, PUBLIC_WORDS) && random_runs(value).next().is_some();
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

fn is_among(word: &str, list: &[&str]) -> bool {
    list.iter().any(|listed| listed.eq_ignore_ascii_case(word))
}

/// Whether the name's last word is in a list separated by spaces.
fn ends_in(name: &str, list: &str) -> bool {
    words(name).last().is_some_and(|last| list.split(' ').any(|word| word.eq_ignore_ascii_case(last)))
}

/// `API_KEY`, `api-key` and `apiKey` each have two. This runs for every `=` in a log, so it allocates nothing.
fn words(name: &str) -> impl Iterator<Item = &str> {
    let letters = name.split(|c: char| !c.is_ascii_alphabetic());
    let words =
        letters.flat_map(|run| run.as_bytes().chunk_by(|a, b| !(a.is_ascii_lowercase() && b.is_ascii_uppercase())));
    words.filter_map(|word| std::str::from_utf8(word).ok())
}
