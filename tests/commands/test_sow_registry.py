"""`sow new`, `list`, `receipt` and `archive`."""

import hashlib
import itertools
import json
import shlex
import sys

import pytest
from harness import toml


def tree(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_a_new_sow_is_a_valid_draft_and_valid_with_its_examples_uncommented(project):
    project.sow("older")
    project.run("sow", "new", 'the "next" one')
    assert project.states() == {"older": "in-force", 'the "next" one': "inert"}
    project.sh(r"sed -i.bak -E 's/^# (\[|[a-z_]+ =)/\1/' .ontoref/sows/the*.toml")
    assert project.states() == {"older": "superseded", 'the "next" one': "in-force"}


def test_a_new_sow_goes_in_the_level_at_hand(project):
    project.settings(levels="src")
    project.sh("mkdir src/.ontoref")
    assert "Wrote src/.ontoref/sows/job.toml" in project.run("sow", "new", "job", cwd=project.root / "src").stdout


@pytest.mark.parametrize("id", ["../../outside", "a\\b", "..", "", "taken", "file"])
def test_an_id_that_is_a_path_or_is_taken_writes_nothing(project, id):
    project.write(".ontoref/sows/file.toml", 'id = "taken"')
    project.commit()
    assert "hint:" in project.run("sow", "new", id, status=1).stderr
    assert project.sh("git status --porcelain").stdout == ""


def test_the_list_keeps_versions_together_and_points_out_orders_with_no_end(project):
    project.sow("a-first")
    project.sow("m-dated", validity={"effective_until": "2999-01-01"})
    project.sow("z-second", supersedes="a-first")
    project.sow("b-extra", amends="z-second")
    lines = project.run("sow", "list").stdout.splitlines()
    assert [line.split()[0] for line in lines[1:5]] == ["a-first", "z-second", "b-extra", "m-dated"]
    assert "superseded by z-second" in lines[1] and ".ontoref/sows/a-first.toml" in lines[1]
    assert "1 in force with no end (no date, probe or receipt): z-second." in lines


def test_a_receipt_records_the_terms_the_commit_and_all_results_but_refutes(project):
    moments = ["Turn", "Commit", "Receipt", "Refute"]
    file = project.sow("job", *(project.contract(at, pay_at=at) for at in moments))
    project.sow("more", project.contract("added"), amends="job")
    project.sow("other", project.contract("unrelated"))
    project.write("src/app.py", "uncommitted\n")

    project.run("sow", "receipt", "job")

    receipt = json.loads(project.read(".ontoref/receipts/job.json"))
    assert receipt["sha256"] == hashlib.sha256(file.read_bytes()).hexdigest()
    assert (receipt["commit"], receipt["uncommitted_paths"]) == (project.sh("git rev-parse HEAD").stdout.strip(), 1)
    assert [(r["contract"], r["verdict"]) for r in receipt["results"]] == [
        (c, "green") for c in [*moments[:3], "added"]
    ]
    assert project.states() == {"job": "closed", "more": "not-in-force", "other": "in-force"}


def test_a_receipt_closes_only_the_bytes_that_were_checked(project):
    file = project.sow("job")
    project.run("sow", "receipt", "job")
    assert "job is closed, so there is nothing to close" in project.run("sow", "receipt", "job", status=1).stderr
    file.write_text(file.read_text() + "# more\n")
    assert project.states() == {"job": "in-force"}


@pytest.mark.parametrize(
    ("contract", "keys", "cause"),
    [
        ({"run": "false", "on_fail": "Warn"}, {}, "not every check ran and passed"),
        ({"run": "./renamed.sh"}, {}, "not every check ran and passed"),
        ({}, {"validity": {"probe": "exit 9", "on_unknown": "Skip"}}, "not every check ran and passed"),
        ({"run": "echo >> .ontoref/sows/job.toml"}, {}, "changed while its checks ran"),
        ({}, {"id": "../job"}, "is invalid"),
    ],
)
def test_when_no_receipt_is_written(project, contract, keys, cause):
    usual = {"validity": {"in_force": True}, "contracts": [{"id": "c", "run": "true"} | contract]}
    project.write(".ontoref/sows/job.toml", toml(usual | keys))
    assert cause in project.run("sow", "receipt", "job", status=1).stderr
    assert list(tree(project.root / ".ontoref")) == ["sows/job.toml"]


def test_an_invalid_amendment_holds_the_receipt_back(project):
    project.sow("job")
    project.sow("more", amends="job", titel="typo")
    assert "more.toml is invalid" in project.run("sow", "receipt", "job", status=1).stderr


def test_a_receipt_runs_the_sows_own_contracts_whatever_an_outside_planner_says(project):
    project.settings(planner=["sh", "-c", """echo '{"due": []}'"""])
    project.sow("job", project.contract("c", "false"))
    project.run("sow", "receipt", "job", status=1)
    assert project.ran() == ["c"]


def test_a_receipt_is_not_written_through_a_link(project):
    project.sow("job")
    project.sh("mkdir .ontoref/receipts && ln -s ../../notes.md .ontoref/receipts/job.json")
    assert "is a symlink" in project.run("sow", "receipt", "job", status=1).stderr
    assert project.read("notes.md") == "fine\n"


@pytest.mark.parametrize("obstacle", ["b.toml", "b.toml.sig"])
def test_archiving_overwrites_nothing_and_then_moves_nothing(project, obstacle):
    project.sow("a")
    project.sow("b")
    project.write(f".ontoref/sows/archive/{obstacle}", 'id = "earlier"')
    before = tree(project.root / ".ontoref")
    assert "exists already" in project.run("sow", "archive", "a", "b", status=1).stderr
    assert tree(project.root / ".ontoref") == before


def test_stale_spares_an_amendment_whose_base_may_be_in_force(project):
    project.sow("base", validity={"probe": "true", "on_unknown": "Skip"})
    project.sow("more", amends="base")
    project.sow("off", validity={"in_force": False})
    project.run("sow", "archive", "--stale")
    assert list(tree(project.root / ".ontoref/sows/archive")) == ["off.toml"]


DIES_AT_A_STEP = """
import os, sys
from ontoref_hooks.commands.main import main
steps = int(sys.argv.pop(1))
def count(event, arguments):
    global steps
    if event in ("os.rename", "os.remove") and "/sows/" in arguments[0] and os.path.exists(arguments[0]):
        steps -= 1
        if steps < 0:
            os._exit(9)
sys.addaudithook(count)
main()
"""


@pytest.mark.parametrize("steps", range(1, 5))
def test_an_archive_that_is_killed_leaves_each_order_with_its_signature_and_can_be_run_again(project, steps):
    folder = project.root / ".ontoref/sows"
    for id in "ab":
        project.sow(id)
        project.write(folder / f"{id}.toml.sig", f"signature of {id}")
    before = tree(folder)

    project.sh(shlex.join([sys.executable, "-c", DIES_AT_A_STEP, str(steps), "sow", "archive", "a", "b"]), status=9)

    now = tree(folder)
    for name in ("a.toml", "b.toml"):
        (place,) = now.keys() & {name, f"archive/{name}"}
        assert (now[place], now[f"{place}.sig"]) == (before[name], before[f"{name}.sig"])
    project.run("sow", "archive", "a", "b")
    assert before.items() <= tree(folder / "archive").items()


def test_the_repair_of_58_signed_orders_over_three_levels(project):
    levels = [".", "apps/web", "apps/api"]
    project.settings(levels=levels[1:])
    key, homes = project.key("lead"), itertools.cycle(levels)
    endless = [f"open-{n}" for n in range(23)]
    orders = {
        **{id: {"supersedes": [f"old-{n}"] * (n < 10)} for n, id in enumerate(endless)},
        **{f"old-{n}": {"supersedes": [f"old-{n + 10}"] * (n < 5)} for n in range(15)},
        **{f"expired-{n}": {"validity": {"effective_until": "2020-01-01"}} for n in range(10)},
        **{f"inert-{n}": {"validity": None} for n in range(10)},
    }
    files = [
        project.sow(id, project.contract("c"), at=f"{next(homes)}/.ontoref/sows", scope=None, **keys)
        for id, keys in orders.items()
    ]
    project.sh(shlex.join(["ssh-keygen", "-Y", "sign", "-n", "ontoref", "-f", str(key), *map(str, files)]))
    project.trust()
    assert len(files) == 58

    assert project.due("--all") == sorted(f"{id}/c" for id in endless)
    pointed_out = project.run("sow", "list").stdout.partition("23 in force with no end (no date, probe or receipt): ")
    assert sorted(pointed_out[2].partition(".")[0].split(", ")) == sorted(endless)

    assert "Archived 35 SOWs." in project.run("sow", "archive", "--stale").stdout
    left = {sow["id"]: sow["state"] for sow in project.json("sow", "list")["sows"] if "/archive/" not in sow["path"]}
    assert left == dict.fromkeys(endless, "in-force")
    assert "Archived 23 SOWs." in project.run("sow", "archive", *endless).stdout

    verify = "ssh-keygen -Y verify -f .ontoref/allowed_signers -I lead -n ontoref -s $file.sig < $file"
    verified = project.sh(f"for file in $(find . -path '*/sows/archive/*.toml'); do {verify} || exit; done")
    assert verified.stdout.count("Good") == 58
    assert project.due("--all") == []


def test_check_hints_when_no_turn_would_be_checked(project):
    project.sow("job", {"id": "tests", "run": "true"})
    done = project.run("sow", "check")
    assert done.stdout == "The terms are valid: 1 check in 1 file.\n"
    assert 'no turn is checked. Write pay_at = "Turn"' in done.stderr and "tests in .ontoref/sows/job" in done.stderr

    project.sow("job", project.contract("tests"), validity={"effective_until": "2001-01-01"})
    assert "no turn is checked. None is in force at all" in project.run("sow", "check").stderr

    project.sow("job", project.contract("tests"))
    assert project.run("sow", "check").stderr == ""
