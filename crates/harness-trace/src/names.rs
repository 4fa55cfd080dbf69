//! Names a process so that a person knows it and a later attempt finds it again.

use std::path::Path;

const LONGEST_OPERAND: usize = 60;

/// The program and its first operand, without what changes from run to run.
pub fn process_label(argv: &[String], root: &Path) -> String {
    let file_name = |path: &str| path.rsplit('/').next().unwrap_or_default().to_owned();
    let program = argv.first().map_or_else(|| "?".to_owned(), |program| file_name(program));
    // A word after a flag may be its value; Python's `-m` is the one whose value says what runs.
    let is_operand = |pair: &&[String]| {
        !pair[1].starts_with('-') && (!pair[0].starts_with('-') || pair[0].contains('=') || pair[0] == "-m")
    };
    let Some(operand) = argv.windows(2).find(is_operand).map(|pair| pair[1].as_str()) else {
        return program;
    };
    let inside = Path::new(operand).strip_prefix(root).ok().and_then(Path::to_str).unwrap_or(operand);
    let short =
        if inside.starts_with('/') || inside.contains("node_modules") { file_name(inside) } else { inside.to_owned() };
    if short.len() > LONGEST_OPERAND || short.contains(char::is_whitespace) {
        return program;
    }
    format!("{program} {}", without_long_numbers(&short))
}

fn runs_one_of(label: &str, programs: &[&str]) -> bool {
    programs.contains(&label.split(' ').next().unwrap_or_default())
}

pub fn is_shell(label: &str) -> bool {
    runs_one_of(label, &["sh", "bash", "dash", "zsh", "env"])
}

/// Node, and the programs that usually start it. Their locks and plain reads are no points.
pub fn is_node_or_launcher(label: &str) -> bool {
    is_shell(label) || runs_one_of(label, &["node", "nodejs", "npm", "npx", "pnpm", "yarn", "make"])
}

/// Ports and pids differ every time.
fn without_long_numbers(text: &str) -> String {
    let characters: Vec<char> = text.chars().collect();
    let runs = characters.chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    runs.flat_map(|run| if run.len() > 2 && run[0].is_ascii_digit() { &['N'] } else { run }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn label(line: &str) -> String {
        process_label(&line.split(' ').map(str::to_owned).collect::<Vec<_>>(), Path::new("/app"))
    }

    #[test]
    fn a_label_is_the_program_and_what_it_runs() {
        assert_eq!(label("/usr/bin/node /app/server/api.mjs --port 4"), "node server/api.mjs");
        assert_eq!(label("node --conditions node /app/node_modules/pool/entry.js"), "node entry.js");
        assert_eq!(label("python -u -m http.server 8000"), "python http.server");
        assert_eq!(label("python -c pass"), "python");
    }

    #[test]
    fn a_label_does_not_change_with_a_port() {
        assert_eq!(label("server 127.0.0.1:40123"), label("server 127.0.0.1:51999"));
    }
}
