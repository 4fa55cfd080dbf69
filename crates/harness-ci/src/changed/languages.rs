//! How each language declares its tests.

use tree_sitter::Node;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Language {
    TypeScript,
    /// JavaScript too, which may hold JSX under any extension.
    Tsx,
    Python,
    Go,
    Rust,
    Java,
    /// Kotlin, Scala and Groovy are not parsed: any change counts for all the file's tests.
    OtherJvm,
}

/// A regular expression for the title, since a table or a loop can make many from one declaration.
pub(super) struct Title(pub String);

impl Title {
    fn literal(text: &str) -> Self {
        Self(regex::escape(text))
    }
}

pub(super) enum Role {
    Test(Title),
    /// An empty title adds nothing to its tests' names. It `inherits` the hooks and helpers around it.
    Suite {
        title: Title,
        inherits: bool,
    },
    Import,
    Other,
}

impl Language {
    pub fn of(path: &str) -> Option<Self> {
        Some(match path.rsplit_once('.')?.1 {
            "ts" | "mts" | "cts" => Self::TypeScript,
            "tsx" | "jsx" | "js" | "mjs" | "cjs" => Self::Tsx,
            "py" => Self::Python,
            "go" if path.ends_with("_test.go") => Self::Go,
            "rs" => Self::Rust,
            "java" => Self::Java,
            "kt" | "scala" | "groovy" => Self::OtherJvm,
            _ => return None,
        })
    }

    /// Whether the file's name says that it holds tests.
    pub fn names_tests(self, path: &str) -> bool {
        match self {
            Self::TypeScript | Self::Tsx => regex!(r"[._-](?:test|spec|e2e)\.[a-z]+$").is_match(path),
            Self::Python => regex!(r"(?:^|/)test_[^/]*$|_test\.py$").is_match(path),
            Self::Java | Self::OtherJvm => regex!(r"(?:Tests?|IT|Spec|Suite)\.[a-z]+$").is_match(path),
            Self::Go | Self::Rust => false,
        }
    }

    /// A quick look that spares most other files the parser.
    pub fn may_declare_tests(self, source: &str) -> bool {
        match self {
            Self::TypeScript | Self::Tsx => regex!(r"(?:^|[^.A-Za-z0-9_])(?:test|it|specify)[.(]").is_match(source),
            Self::Python => source.contains("def test") && (source.contains("pytest") || source.contains("TestCase")),
            Self::Go => true,
            Self::Rust => regex!(RUST_TEST).is_match(source),
            Self::Java | Self::OtherJvm => regex!(JAVA_TEST).is_match(source),
        }
    }

    pub fn grammar(self) -> Option<tree_sitter::Language> {
        let grammar = match self {
            Self::TypeScript => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
            Self::Tsx => tree_sitter_typescript::LANGUAGE_TSX,
            Self::Python => tree_sitter_python::LANGUAGE,
            Self::Go => tree_sitter_go::LANGUAGE,
            Self::Rust => tree_sitter_rust::LANGUAGE,
            Self::Java => tree_sitter_java::LANGUAGE,
            Self::OtherJvm => return None,
        };
        Some(grammar.into())
    }

    pub fn role(self, node: Node, attributes: &[Node], source: &str) -> Role {
        let text = |node: Node| &source[node.byte_range()];
        let name = |node: Node| node.child_by_field_name("name").map_or("", text);
        let suite = |title, inherits| Role::Suite { title, inherits };
        let attributed = |pattern: &regex::Regex| attributes.iter().any(|attribute| pattern.is_match(text(*attribute)));
        match (self, node.kind()) {
            (_, "import_statement" | "import_from_statement" | "import_declaration" | "use_declaration") => {
                Role::Import
            }
            (Self::TypeScript | Self::Tsx, "call_expression") => javascript_call(node, source).unwrap_or(Role::Other),
            (Self::TypeScript | Self::Tsx, "lexical_declaration" | "variable_declaration")
                if regex!(r"^[a-z]+ [^=]+= require\([^()]+\)[.A-Za-z]*;?$").is_match(text(node)) =>
            {
                Role::Import
            }
            (Self::Python, "decorated_definition" | "function_definition" | "class_definition") => {
                let definition = node.child_by_field_name("definition").unwrap_or(node);
                let decorated = node.parent().is_some_and(|parent| parent.kind() == "decorated_definition");
                let is_fixture = source[node.start_byte()..definition.start_byte()].contains("fixture");
                match (definition.kind(), name(definition)) {
                    _ if decorated || is_fixture => Role::Other,
                    ("class_definition", class) if text(node).contains("def test") => {
                        suite(Title::literal(class), true)
                    }
                    ("function_definition", test) if test.starts_with("test") => Role::Test(Title::literal(test)),
                    _ => Role::Other,
                }
            }
            (Self::Go, "function_declaration")
                if name(node) != "TestMain" && regex!("^(?:Test|Fuzz|Example)").is_match(name(node)) =>
            {
                Role::Test(Title::literal(name(node)))
            }
            // The methods of a testify suite are subtests of the test that runs it.
            (Self::Go, "method_declaration") if name(node).starts_with("Test") => {
                Role::Test(Title(format!("[^ ]+ > {}", regex::escape(name(node)))))
            }
            (Self::Rust, "function_item") if attributed(regex!(RUST_TEST)) => Role::Test(Title::literal(name(node))),
            // What surrounds a `#[cfg(test)]` module is the code under test, not a helper.
            (Self::Rust, "mod_item") => suite(Title::literal(name(node)), !attributed(regex!(r"cfg\(.*test"))),
            (Self::Java, "class_declaration" | "method_declaration") => {
                let modifiers = node.child(0).filter(|first| first.kind() == "modifiers").map_or("", text);
                let shown = regex!(r#"@DisplayName\("([^"\\]*)"\)"#).captures(modifiers);
                let titles = [name(node)].into_iter().chain(shown.as_ref().map(|shown| &shown[1])).map(regex::escape);
                let title = Title(format!("(?:{})", Vec::from_iter(titles).join("|")));
                match node.kind() {
                    "class_declaration" if node.parent().is_some_and(|parent| parent.kind() == "program") => {
                        suite(Title(String::new()), true)
                    }
                    "class_declaration" if modifiers.contains("@Nested") => suite(title, true),
                    // Runners differ in which of the classes they put into a name.
                    "method_declaration" if regex!(JAVA_TEST).is_match(modifiers) => {
                        Role::Test(Title(format!("(?:.* > )?{}", title.0)))
                    }
                    _ => Role::Other,
                }
            }
            _ => Role::Other,
        }
    }
}

const RUST_TEST: &str = r"#\[(?:[a-z_]+::)*(?:test|rstest|test_case)[\](]";
const JAVA_TEST: &str =
    r"@(?:[a-z.]+\.)?(?:Test|ParameterizedTest|RepeatedTest|TestFactory|TestTemplate)(?:[^A-Za-z]|$)";

/// Reads `test('title', body)`, `describe.each(table)('title %s', body)` and the like.
fn javascript_call(call: Node, source: &str) -> Option<Role> {
    let callee = &source[call.child_by_field_name("function")?.byte_range()];
    let declares = regex!(concat!(
        r"^(?:[fx]?(?:test|it|specify)|([fx]?(?:describe|suite|context)|test\.describe))",
        r"(?:\s*\.(?:only|skip|todo|concurrent|sequential|serial|parallel|shuffle|fails?|failing|fixme))*",
        r"(?:$|\s*\.(each|for|skipIf|runIf)[(`<])"
    ));
    let form = declares.captures(callee)?;
    let arguments = call.child_by_field_name("arguments").filter(|arguments| arguments.named_child_count() > 1)?;
    let first = arguments.named_child(0)?;
    let written = &source[first.byte_range()];
    let title = match first.kind() {
        "string" | "template_string" if written.len() > 2 => {
            let varies = match form.get(2) {
                Some(_) => regex!(r"\$\{[^}]*\}|\\.|%.|\$[A-Za-z0-9_.#]+"),
                None => regex!(r"\$\{[^}]*\}|\\."),
            };
            Vec::from_iter(varies.split(written.get(1..written.len() - 1)?.trim()).map(regex::escape)).join(".*")
        }
        // `test.skip(condition, 'reason')` declares nothing.
        _ if !source[arguments.byte_range()].contains(['{', '>']) => return None,
        _ => ".*".into(),
    };
    Some(if form.get(1).is_some() {
        Role::Suite { title: Title(title), inherits: true }
    } else {
        Role::Test(Title(title))
    })
}
