use harness_ci::{Changes, GitError};

use crate::matching::ids;
use crate::repository::Repository;

/// Each edit replaces a text in the file, and must select the tests at the given positions.
fn check(path: &str, source: &str, tests: &[&str], edits: &[(&str, &str, &[usize])]) {
    let repository = Repository::with(&[(path, source), ("go.mod", "module shop\n")]);
    let tests = ids(tests);
    for (old, new, expected) in edits {
        assert!(source.contains(old), "{old}");
        repository.write(&[(path, &source.replacen(old, new, 1))]);
        let changes = Changes::since(repository.path(), "main").unwrap();
        assert_eq!(
            changes.select(&tests),
            Vec::from_iter(expected.iter().map(|&at| tests[at].clone())),
            "{old} -> {new}"
        );
        assert_eq!(changes.files().is_empty(), expected.is_empty(), "{old} -> {new}");
    }
}

#[test]
fn javascript_tests_change_with_their_bodies_hooks_and_helpers() {
    let source = "import { a } from './a';\nconst wait = 5;\ndescribe('cart', () => {\n  beforeEach(() => reset());\n  \
        it('adds', () => { render(<p>it's (</p>); });\n  it('adds tax', () => tax(/[)]/));\n});\n\
        test.each([1, 2])('counts %i', (n) => count(n));\n";
    let tests =
        ["a.test.tsx|cart > adds [dom]", "a.test.tsx|cart > adds tax", "a.test.tsx|counts 2", "b.test.tsx|cart > adds"];
    check(
        "a.test.tsx",
        source,
        &tests,
        &[
            ("render", "draw", &[0]),
            ("tax(/", "vat(/", &[1]),
            ("[1, 2]", "[2, 3]", &[2]),
            ("reset", "clear", &[0, 1]),
            ("wait = 5", "wait = 6", &[0, 1, 2]),
            ("./a", "./b", &[0, 1, 2]),
            ("{ a }", "{ a, b }", &[]),
            ("it('adds', () => {", "// Why.\n  it(\"adds\",\n () => { /* How. */", &[]),
            ("  it('adds tax', () => tax(/[)]/));\n", "", &[]),
        ],
    );
    check(
        "a.test.tsx",
        source,
        &["a.test.tsx|cart > new", tests[0]],
        &[("  it('adds'", "  it('new', () => {});\n  it('adds'", &[0])],
    );
}

#[test]
fn python_tests_change_with_their_bodies_decorators_and_fixtures() {
    let source = "import pytest\n\n@pytest.fixture\ndef test_db():\n    return 1\n\n@pytest.mark.parametrize('n', [1])\n\
        def test_a(n):\n    if n:\n        a()\n    b()\n\nclass TestB:\n    def setup_method(self):\n        c()\n\n    def test_a(self):\n        d()\n";
    check(
        "test_x.py",
        source,
        &["test_x.py|test_a[1]", "test_x.py|TestB > test_a"],
        &[
            ("[1]", "[1, 2]", &[0]),
            ("    b()", "        b()", &[0]),
            ("d()\n", "e()\n", &[1]),
            ("c()", "e()", &[1]),
            ("return 1", "return 2", &[0, 1]),
            ("    b()", "    b()  # Why.", &[]),
        ],
    );
}

#[test]
fn go_rust_and_java_tests_are_found_through_their_package_or_class() {
    let go =
        "package cart\nfunc helper() { h() }\nfunc TestA(t *testing.T) { a() }\nfunc TestAB(t *testing.T) { b() }\n";
    let tests =
        ["shop/cart|TestA", "shop/cart|TestA > sub", "shop/cart|TestAB", "shop/cart|TestElsewhere", "shop/list|TestA"];
    check("cart/a_test.go", go, &tests, &[("a()", "c()", &[0, 1]), ("h()", "c()", &[0, 1, 2])]);

    let rust = "fn code() { x() }\n#[cfg(test)]\nmod tests {\n fn helper() { h() }\n #[test]\n fn a() { one() }\n #[tokio::test]\n async fn b() {}\n}\n";
    let tests = [
        "shop (src/lib.rs)|cart > tests > a",
        "shop|cart > tests > b",
        "shop|list > tests > a",
        "shop|cart > inner > tests > a",
    ];
    check("src/cart.rs", rust, &tests, &[("one()", "two()", &[0]), ("h()", "g()", &[0, 1]), ("x()", "y()", &[])]);
    check(
        "tests/outer.rs",
        "#[test]\nfn a() { one() }\n",
        &["tests/outer.rs|a", "tests/outer.rs|b"],
        &[("one", "two", &[0])],
    );

    let java = "class CartTest {\n @BeforeEach void start() { h(); }\n @Test void a() { one(); }\n @Nested class In { @Test void b() { two(); } }\n}\n";
    let tests = ["shop.CartTest|a()", "src/CartTest.java|In > b", "shop.ListTest|a()"];
    check("src/CartTest.java", java, &tests, &[("one", "x", &[0]), ("two", "x", &[1]), ("h()", "x()", &[0, 1])]);
}

#[test]
fn changes_count_from_the_merge_base_with_untracked_files_and_without_moves() {
    let test = |name: &str| format!("test('{name}', () => {{ run('{name}'); }});\n");
    let repository = Repository::with(&[("web/old.test.js", &test("old")), ("web/theirs.test.js", &test("theirs"))]);
    repository.sh("git branch topic");
    repository.write(&[("web/theirs.test.js", &test("edited on main"))]);
    repository.commit();
    repository.sh("git checkout -q topic && git mv web/old.test.js web/moved.test.js");
    repository.write(&[("web/committed.test.js", &test("a")), ("web/code.js", "/a/.test(b, c);")]);
    repository.commit();
    repository.write(&[("web/new é.test.js", &test("b"))]);
    let changes = Changes::since(&repository.path().join("web"), "main").unwrap();
    assert_eq!(changes.files(), ["committed.test.js", "new é.test.js"]);
    assert_eq!(changes.files_not_run(&ids(&["committed.test.js|a"])), ["new é.test.js"]);
    assert_eq!(changes.base(), repository.sh("git rev-parse main~").trim());
    assert!(matches!(Changes::since(repository.path(), "--help"), Err(GitError::UnknownRevision(_))));
}
