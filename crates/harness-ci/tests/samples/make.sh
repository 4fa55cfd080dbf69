#!/bin/bash
# Writes the sample logs again by running the real runners, with the paths that a hosted CI machine has.
# Needs tests/runners/install.sh, gradle, and Debian's maven, junit5, libsurefire-java and libmaven-{compiler,resources}-plugin-java.
# usage: make.sh [NAME-PREFIX]
set -euo pipefail
samples=$(dirname "$(readlink -f "$0")")
runners=$(readlink -f "$samples/../../../../tests/runners")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
wanted=${1:-}
cp -r "$samples/java" "$scratch/java"
export PATH=$runners/node_modules/.bin:$runners/.venv/bin:$PATH CI=true RUST_BACKTRACE=0 PYTHONDONTWRITEBYTECODE=1
export OUTPUT=$scratch/output TRACE=$scratch/trace CARGO_TARGET_DIR=$scratch/target

relocate() { sed -e "s|$runners|/home/runner/work/shop/shop|g" -e "s|[./]*$scratch|/home/runner/work/shop/shop|g" -e 's/hostname="[^"]*"//'; }

# sample NAME FOLDER COMMAND...
sample() {
    [[ $1 == "$wanted"* ]] || return 0
    (cd "$runners"; cd "$2"; "${@:3}" 2>&1 || true) | relocate >"$samples/$1"
}

sample vitest.log vitest vitest run suite broken --reporter=default
sample vitest.xml vitest vitest run suite --reporter=junit
sample jest.log jest env FORCE_COLOR=1 jest --runInBand suite broken
sample mocha.log mocha mocha --color suite.cjs
sample node-tap.log node-test node --test --test-reporter=tap suite.test.cjs
sample node-spec.log node-test node --test --test-reporter=spec suite.test.cjs
sample playwright.log playwright playwright test suite --output "$OUTPUT"
sample pytest.log pytest pytest -p no:cacheprovider --color=yes test_suite.py --junitxml "$scratch/pytest.xml"
sample pytest.xml pytest cat "$scratch/pytest.xml"
sample pytest-no-traceback.log pytest pytest -p no:cacheprovider -q --tb=no test_suite.py
sample go.log go go test ./mixed ./green
sample go-verbose.log go go test -v ./mixed ./green
sample go-json.log go go test -json ./mixed ./green
sample cargo.log cargo cargo test --no-fail-fast
sample nextest.log cargo cargo nextest run --no-fail-fast --retries 1
cp -rL /usr/share/maven-repo "$scratch/repository" 2>/dev/null || true
sample surefire.log "$scratch/java" mvn --offline --batch-mode -Dmaven.repo.local="$scratch/repository" test
sample gradle.log "$scratch/java" gradle --offline --no-daemon --console=plain test
sample gradle-full.log "$scratch/java" gradle --offline --no-daemon --console=plain -Pformat=full test
