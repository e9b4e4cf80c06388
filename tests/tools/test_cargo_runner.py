"""The real cargo, and nextest, which tests/tools/prepare.sh installs."""

import os
import re
import shutil
from pathlib import Path

import pytest
from compiled_projects import TOOLS, Project, failures, statuses

from ontoref_hooks.runners.cargo import RUNNER

CARGO = shutil.which("cargo") or "cargo is not installed"
ENV = {
    "PATH": f"{os.path.dirname(CARGO)}:{TOOLS}/nextest/bin:/usr/bin:/bin",
    "RUSTUP_HOME": os.environ.get("RUSTUP_HOME", str(Path(CARGO).parent.parent.with_name(".rustup"))),
    "CARGO_NET_OFFLINE": "true",
    "CARGO_PROFILE_DEV_DEBUG": "false",
}
MARK = 'fn outside(name: &str) -> String { std::env::var("OUTSIDE").unwrap() + "/" + name }\n'
BOTH = pytest.mark.parametrize("run", ["cargo test", "cargo nextest run"])


def crate(name, code, more=""):
    manifest = f'[package]\nname = "{name}"\nversion = "0.1.0"\nedition = "2021"\n{more}\n'
    return {f"{name}/Cargo.toml": manifest, f"{name}/src/lib.rs": code}


RATES = "/// ```\n/// assert_eq!(rates::rate(), 2);\n/// ```\npub fn rate() -> u8 { 2 }\n"
FILES = {
    "Cargo.toml": '[workspace]\nresolver = "2"\nmembers = ["audit", "rates", "till"]\n',
    **crate("audit", MARK + '#[test]\nfn slow() { std::fs::write(outside("audited"), "").unwrap(); }\n'),
    **crate("rates", RATES, "[features]\nexact = []"),
    **crate(
        "till",
        "#[test]\nfn doubles() { assert_eq!(rates::rate(), 2); }\n#[test]\nfn other() {}\n",
        '[dependencies]\nrates = { path = "../rates" }',
    ),
}
DOUBLES, OTHER, DOC = "till::src/lib.rs::doubles", "till::src/lib.rs::other", "rates::doc::rate[1]"


@pytest.fixture
def shop(tmp_path):
    return Project(tmp_path, "cargo", "cargo test", FILES, ENV)


def test_what_a_change_reaches(shop):
    assert shop.reached("rates/src/lib.rs") == ["rates", "till"]
    assert shop.reached("till/src/gone.rs") == ["till"]
    for path in ("Cargo.lock", "shared.rs", "rates/table.csv"):
        assert shop.reached(path) == ["audit", "rates", "till"]
    shop.write("audit/src/copy.rs", 'include!("../../till/src/lib.rs");')
    assert shop.reached("till/src/lib.rs") == ["audit", "till"]
    shop.write("audit/src/copy.rs", "")
    shop.write("audit/build.rs", 'fn main() { std::fs::read_dir("..").unwrap(); }')
    assert shop.reached("till/src/lib.rs") == ["audit", "till"]


@BOTH
def test_a_bug_is_found_in_a_dependant_and_no_other_crate_runs(shop, run):
    shop.run = run
    shop.replace("rates/src/lib.rs", "{ 2 }", "{ 3 }")
    report = shop.search("rates/src/lib.rs")
    docs = {DOC: "failed"} if run == "cargo test" else {}
    assert statuses(report) == {DOUBLES: "failed", OTHER: "passed", **docs} and report.ended.status == 0
    assert report.results[DOUBLES].message.startswith("assertion `left == right` failed")
    assert report.results[DOUBLES].cause == "assertion"
    assert statuses(shop.launch([DOUBLES, "till::src/lib.rs::gone"])) == {DOUBLES: "failed"}
    status, output = shop.paste(DOUBLES)
    assert status and "doubles" in output and "other" not in output
    assert not shop.made("audited")

    report = shop.launch(as_written=True)
    assert failures(report) and statuses(report)["audit::src/lib.rs::slow"] == "passed"
    assert report.ended.status == shop.shell(run)[0]

    shop.replace("rates/src/lib.rs", "fn rate", "fn renamed")
    failed = failures(shop.launch(["till", "audit"]))
    assert list(failed) == ["till"] and failed["till"].cause == "missing-name"


def test_a_doc_test_keeps_its_id_when_its_line_shifts(shop):
    shop.write("rates/src/lib.rs", "\n\n" + RATES)
    assert statuses(shop.launch([RUNNER.definition(DOC)])) == {DOC: "passed"}


def test_features_stay_those_of_the_command_so_nothing_is_rebuilt(shop):
    shop.write(
        "audit/Cargo.toml", FILES["audit/Cargo.toml"] + '[dependencies.rates]\npath = "../rates"\nfeatures = ["exact"]'
    )
    shop.write("rates/src/lib.rs", 'pub fn rate() -> u8 { if cfg!(feature = "exact") { 2 } else { 0 } }')
    assert shop.shell("cargo test --no-run")[0] == 0
    built = set(shop.root.glob("target/debug/deps/*"))
    assert statuses(shop.launch(["till"])) == {DOUBLES: "passed", OTHER: "passed"}
    assert set(shop.root.glob("target/debug/deps/*")) == built and not shop.made("audited")


def test_the_commands_own_selection_and_filters_apply(shop):
    shop.run = "cargo test -q --workspace --exclude audit -- --skip other --skip rate"
    for as_written in (False, True):
        assert statuses(shop.launch(as_written=as_written)) == {DOUBLES: "passed"}
    shop.run = "cargo test --nonsense"
    assert "unexpected argument" in shop.launch(["till"]).problem


def test_crashes_and_binaries_without_a_harness(shop):
    code = """
        #[test] fn aborts() { std::process::abort() }
        #[test] fn exits() { std::process::exit(0) }
        #[test] #[ignore] fn later() {}
        #[test] fn sound() {}
        #[test] fn variables() { panic!("{:?}", std::env::vars().map(|pair| pair.0).collect::<Vec<_>>()) }
    """
    shop.write("audit/src/lib.rs", code)
    shop.write("audit/tests/own.rs", "fn main() {}")
    shop.write("audit/Cargo.toml", FILES["audit/Cargo.toml"] + '[[test]]\nname = "own"\nharness = false\n')
    report = shop.launch(["audit"])
    found = {test.rpartition("::")[2]: status for test, status in statuses(report).items()}
    failed = dict.fromkeys(["aborts", "exits", "variables"], "failed")
    assert found == {**failed, "later": "skipped", "sound": "passed", "tests/own.rs": "passed"}
    variables = report.results["audit::src/lib.rs::variables"].message
    assert "OUTSIDE" in variables and not re.search("ONTOREF|LC_CTYPE", variables)


@pytest.mark.parametrize("run", ["cargo test -- --test-threads 1", "cargo nextest run -j1"])
def test_a_stop_lets_the_running_test_finish_and_starts_no_other(shop, run):
    code = """
        struct Guard;
        impl Drop for Guard { fn drop(&mut self) { std::fs::write(outside("dropped"), "").unwrap(); } }
        #[test] fn first() {
            let _guard = Guard;
            std::fs::write(outside("running"), "").unwrap();
            while std::fs::metadata(outside("asked")).is_err() { std::thread::yield_now(); }
        }
        #[test] fn second() { std::fs::write(outside("second"), "").unwrap(); }
    """
    shop.write("audit/src/lib.rs", MARK + code)
    shop.run = run
    shop.stop_once_there_is("running")
    report = shop.launch(["audit"])
    assert shop.made("dropped", "second") == ["dropped"] and report.left and not failures(report)


def test_a_project_with_a_target_runner_of_its_own_is_run_as_it_is(shop):
    shop.write(".cargo/config.toml", '[target."cfg(unix)"]\nrunner = "env"\n')
    shop.run = "cargo test -p audit --lib"
    report = shop.launch(as_written=True)
    assert not report.attached and report.ended.status == 0 and shop.made("audited")


def test_the_tests_of_one_version_go_with_the_code_of_another():
    def version(number):
        return f"""//! The rates.
#![allow(unused)]
#[cfg(test)]
use std::{{fmt, io}};
/* }} /* nested */ #[test] */
pub fn rate<'a>(_: &'a str) -> (char, &str) {{ ('{{', r#"code {number} "}}"#) }}
#[cfg(not(test))]
const LIVE: [u8; 1] = [{number}];
/// About the test.
#[should_panic]
#[tokio::test]
async fn alone() {{ "test {number} }}"; }}
#[cfg(test)]
mod tests {{ #[test] fn inner() {{ "module {number}"; }} }}
""".encode()

    combined = RUNNER.with_tests_of("src/lib.rs", version(1), version(2)).decode()
    assert re.findall(r"\w+ \d|\[\d\]", combined) == ["code 1", "[1]", "test 2", "module 2"]
    assert combined.startswith("//! The rates.\n#![allow(unused)]\n") and combined.count("use std::{fmt, io};") == 1
    assert "/// About the test.\n#[should_panic]\n#[tokio::test]\nasync fn alone" in combined
    assert RUNNER.with_tests_of("src/lib.rs", b"fn one() {}", b"fn two() {}") is None
