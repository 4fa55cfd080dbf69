//! A file's tests, each with a digest of all the code in the file that it depends on.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use tree_sitter::{Node, Parser};

use super::languages::{Language, Role, Title};

/// Deeper syntax is taken as one token.
const DEPTH_LIMIT: usize = 200;

#[derive(Default)]
pub(super) struct Outline {
    /// The first is the file itself.
    suites: Vec<Suite>,
    tests: Vec<Test>,
    /// The tokens of all imports. A new test often adds to them, which changes no other test.
    imports: HashSet<String>,
}

#[derive(Default)]
struct Suite {
    /// The suite whose hooks and helpers apply here too.
    parent: Option<usize>,
    /// A pattern for the beginning of its tests' names.
    names: String,
    /// Its tokens outside its tests and inner suites.
    shared: DefaultHasher,
}

struct Test {
    suite: usize,
    names: String,
    tokens: u64,
}

impl Outline {
    pub fn of(language: Language, source: &str) -> Self {
        let mut outline = Self { suites: vec![Suite::default()], ..Self::default() };
        let mut parser = Parser::new();
        let tree = language
            .grammar()
            .and_then(|grammar| parser.set_language(&grammar).ok())
            .and_then(|()| parser.parse(source, None));
        match tree {
            Some(tree) => Walk { language, source, outline: &mut outline }.children(tree.root_node(), 0, 0),
            None => source.hash(&mut outline.suites[0].shared),
        }
        outline
    }

    /// For each test, a pattern for its names, and whether the old outline lacks it as it is now.
    pub fn tests_compared_with(&self, old: &Self) -> Vec<(String, bool)> {
        let known: HashSet<_> = old.tests.iter().map(|test| old.digest(test)).collect();
        let imports_changed = !old.imports.is_subset(&self.imports);
        let changed = |test| imports_changed || !known.contains(&self.digest(test));
        self.tests.iter().map(|test| (test.names.clone(), changed(test))).collect()
    }

    pub fn differs_from(&self, old: &Self) -> bool {
        self.suites.iter().map(|suite| suite.shared.finish()).ne(old.suites.iter().map(|suite| suite.shared.finish()))
    }

    fn digest(&self, test: &Test) -> Vec<u64> {
        let suites = std::iter::successors(Some(test.suite), |&at| self.suites[at].parent);
        suites.map(|at| self.suites[at].shared.finish()).chain([test.tokens]).collect()
    }
}

struct Walk<'a> {
    language: Language,
    source: &'a str,
    outline: &'a mut Outline,
}

impl Walk<'_> {
    fn children(&mut self, node: Node, suite: usize, depth: usize) {
        // Rust's attributes are the siblings before their item.
        let mut attributes = Vec::new();
        for child in node.children(&mut node.walk()).filter(|child| !is_comment(*child)) {
            if child.kind() == "attribute_item" {
                attributes.push(child);
            } else {
                self.visit(child, &std::mem::take(&mut attributes), suite, depth + 1);
            }
        }
    }

    fn visit(&mut self, node: Node, attributes: &[Node], suite: usize, depth: usize) {
        let source = self.source;
        let hash = |nodes: &[Node], hasher: &mut DefaultHasher| {
            nodes.iter().for_each(|node| tokens(*node, source, depth, &mut |token| token.hash(hasher)));
        };
        let names = |title: &Title| format!("{}{}", self.outline.suites[suite].names, title.0);
        match self.language.role(node, attributes, source) {
            Role::Test(title) => {
                let mut hasher = DefaultHasher::new();
                hash(attributes, &mut hasher);
                hash(&[node], &mut hasher);
                // Parameters, a project, a number among namesakes or a subtest may follow.
                let names = format!(r"(?s)^{}(?:$|[\[({{]| [\[#>])", names(&title));
                self.outline.tests.push(Test { suite, names, tokens: hasher.finish() });
            }
            Role::Suite { title, inherits } => {
                let names = if title.0.is_empty() { names(&title) } else { names(&title) + " > " };
                let mut inner = Suite { parent: inherits.then_some(suite), names, ..Suite::default() };
                hash(attributes, &mut inner.shared);
                self.outline.suites.push(inner);
                self.children(node, self.outline.suites.len() - 1, depth);
            }
            Role::Import => tokens(node, source, depth, &mut |token| _ = self.outline.imports.insert(token.into())),
            Role::Other => {
                hash(attributes, &mut self.outline.suites[suite].shared);
                if is_token(node, depth) {
                    hash(&[node], &mut self.outline.suites[suite].shared);
                } else {
                    self.children(node, suite, depth);
                }
            }
        }
    }
}

fn is_comment(node: Node) -> bool {
    node.kind().ends_with("comment")
}

fn is_token(node: Node, depth: usize) -> bool {
    node.child_count() == 0 || node.kind().contains("string") || depth >= DEPTH_LIMIT
}

/// Leaves out what a formatter adds or takes away.
fn tokens(node: Node, source: &str, depth: usize, take: &mut impl FnMut(&str)) {
    if is_token(node, depth) {
        match source[node.byte_range()].trim() {
            "" | "," | ";" => {}
            token => take(token.trim_matches(['"', '\''])),
        }
        return;
    }
    for child in node.children(&mut node.walk()).filter(|child| !is_comment(*child)) {
        tokens(child, source, depth + 1, take);
    }
    // In Python nothing else tells whether a statement is inside a block or after it.
    if node.kind() == "block" {
        take("}");
    }
}
