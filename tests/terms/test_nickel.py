"""Terms in Nickel: through py-nickel, through a `nickel` on PATH, and with neither."""

import importlib.util
import json
import sys

import pytest
from harness import HOOK

needs_py_nickel = pytest.mark.skipif(not importlib.util.find_spec("nickel"), reason="py-nickel is not installed")

PRICED = """
let price = import "../lib/price.ncl" in
{ id = "job", validity.in_force = true, contracts = [{ id = "c", run = "true", pay_at = price }] }
"""
ENDLESS = "let rec f = fun n => if n == 0 then 0 else f (n - 1) + f (n - 1) in { meta.n = f 60 }"


@pytest.fixture
def without_py_nickel(project):
    """Returns the folder in which a stand-in for the `nickel` command may be put."""
    folder = project.scratch / "tools"
    project.write(folder / "sitecustomize.py", "import sys; sys.modules['nickel'] = None")
    project.sh(f"ln -s $(command -v git) $(command -v sleep) {folder}")
    project.env |= {"PYTHONPATH": str(folder), "PATH": str(folder)}
    return folder


def stand_in(project, folder, script):
    project.write(folder / "nickel", f"#!/bin/sh\necho nickel >> {project.tally}\n{script}\n").chmod(0o755)


@needs_py_nickel
def test_a_result_follows_an_import_of_an_import(project):
    project.write(".ontoref/sows/job.ncl", PRICED)
    project.write(".ontoref/lib/price.ncl", '(import "prices.json").cheap')
    project.write(".ontoref/lib/prices.json", '{"cheap": "Commit"}')
    assert project.due("--all") == []
    project.write(".ontoref/lib/prices.json", '{"cheap": "Turn"}')
    assert project.due("--all") == ["job/c"]


@needs_py_nickel
def test_an_error_is_named_and_lasts_until_the_import_is_there(project):
    project.write(".ontoref/sows/job.ncl", PRICED)
    said = project.run("sow", "check", status=1).stdout
    assert said.startswith("[invalid] .ontoref/sows/job.ncl: Nickel says:") and "price.ncl" in said
    project.write(".ontoref/lib/price.ncl", "'Turn")
    assert project.states() == {"job": "in-force"}


@needs_py_nickel
def test_a_syntax_error_is_named_with_its_line(project):
    project.write(".ontoref/sows/job.ncl", "{\n  title = , }")
    said = project.run("sow", "check", status=1).stdout
    assert "unexpected token .ontoref/sows/job.ncl:2:11" in said and "python" not in said


@needs_py_nickel
def test_an_archived_file_still_finds_its_imports(project):
    project.write(".ontoref/sows/job.ncl", PRICED)
    project.write(".ontoref/lib/price.ncl", "'Turn")
    project.run("sow", "archive", "job")
    assert project.states() == {"job": "archived"}


@needs_py_nickel
def test_a_signature_vouches_for_no_import(project):
    key = project.key("lead")
    project.trust()
    project.write(".ontoref/lib/price.ncl", "'Turn")
    project.write(".ontoref/sows/job.ncl", PRICED)
    project.write(".ontoref/sows/own.ncl", PRICED.replace('import "../lib/price.ncl"', "'Turn").replace("job", "own"))
    project.sh(f"ssh-keygen -Y sign -n ontoref -f {key} .ontoref/sows/*.ncl")
    due = project.json("dry-run", "--all")["due"]
    assert {entry["sow"]: entry["action"] for entry in due} == {"job": "untrusted", "own": "run"}


@needs_py_nickel
def test_a_program_that_never_ends_is_cut_and_the_other_orders_stand(project, agent):
    project.gate()
    project.write(".ontoref/sows/endless.ncl", ENDLESS)
    assert agent.turn("src/app.py", "BUG\n").blocked
    assert "[invalid] .ontoref/sows/endless.ncl: Nickel did not finish within 2s" in agent.told


@needs_py_nickel
def test_the_command_is_given_only_the_fields_of_a_mode_that_are_read(project, without_py_nickel):
    evaluate = "import nickel, sys; print(nickel.run(sys.stdin.read()))"
    stand_in(project, without_py_nickel, f'exec {sys.executable} -I -c "{evaluate}"')
    project.write(".ontoref/modes/ship.ncl", '{ guard = fun x => x, steps = [{ id = "tag", actor = \'Robot }] }')
    assert '"tag": actor: must be Agent, Human or Both' in project.run("sow", "check", status=1).stdout


def test_with_no_evaluator_the_file_is_invalid_until_one_is_installed(project, without_py_nickel):
    file = project.write(".ontoref/sows/job.ncl", "{ validity.in_force = true }")
    assert "install py-nickel" in project.run("sow", "check", status=1).stdout

    answer = json.dumps({"validity": {"in_force": True}})
    stand_in(project, without_py_nickel, f"[ \"$*\" = 'export --format json {file}' ] && echo '{answer}'")
    assert project.states() == {"job": "in-force"}
    file.touch()
    assert project.states() == {"job": "in-force"}
    assert project.ran() == ["nickel"]


def test_the_hook_evaluates_nothing_in_a_repository_that_was_never_trusted(project, without_py_nickel, agent):
    stand_in(project, without_py_nickel, "echo {}")
    project.write(".ontoref/sows/job.ncl", "{}")
    agent.turn("src/app.py", "changed\n")
    assert project.ran() == [] and "[untrusted]" in agent.told


def test_the_hook_keeps_a_cut_and_a_command_tries_with_more_time(project, without_py_nickel, agent):
    project.gate()
    agent.command = [HOOK, "handle"]  # which goes by PYTHONPATH
    stand_in(project, without_py_nickel, "sleep 600")
    project.write(".ontoref/sows/slow.ncl", "{}")
    agent.turn("notes.md", "one\n")
    project.sow("another")
    agent.turn("notes.md", "two\n")
    assert project.ran() == ["nickel"]

    stand_in(project, without_py_nickel, "echo {}")
    assert project.states()["slow"] == "inert"
