"""Terms files as people write them: what is read, and what is said of the rest."""

import datetime as dt
import json

import pytest
from msgspec.structs import replace
from orders import LIVE, read

from ontoref_hooks.terms import documents, fields, schema


def contract(**keys):
    return {"contracts": [{"id": "c", "run": "true"} | keys]}


def utc(*parts):
    return dt.datetime(*parts, tzinfo=dt.UTC).timestamp()


@pytest.mark.parametrize(
    ("typed", "seconds"),
    [(20, 20), (0.5, 0.5), ("20", 20), ("500ms", 0.5), ("20s", 20), ("8m", 480), ("1h", 3600), (" 1M 30 s", 90)],
)
def test_a_duration_is_read(typed, seconds):
    assert fields.duration(typed) == seconds


@pytest.mark.parametrize("typed", [-1, True, "", "soon", "1,5s", [1], float("nan"), float("inf"), "9" * 400 + "s"])
def test_what_is_no_duration_is_refused(typed):
    with pytest.raises(ValueError, match="a duration such as"):
        fields.duration(typed)


@pytest.mark.parametrize(
    ("typed", "start", "end"),
    [
        ("2026-10-01", utc(2026, 10, 1), utc(2026, 10, 2)),
        ('"2026-10-01"', utc(2026, 10, 1), utc(2026, 10, 2)),
        ("2026-10-01T00:00:00", utc(2026, 10, 1), utc(2026, 10, 1)),
        ("2026-10-01T12:00:00+02:00", utc(2026, 10, 1, 10), utc(2026, 10, 1, 10)),
        ('"2026-10-01 12:30z"', utc(2026, 10, 1, 12, 30), utc(2026, 10, 1, 12, 30)),
    ],
)
def test_a_time_is_utc_and_a_bare_last_day_is_included(typed, start, end):
    def validity(key):
        return read(documents.parse(f"validity.{key} = {typed}".encode(), ".toml"))[0]

    assert (validity("effective_from").start, validity("effective_until").end) == (start, end)


@pytest.mark.parametrize("typed", ["Turn", "turn", "TURN", "'Turn", " 'turn "])
def test_an_enum_is_read_in_any_case_and_as_nickel_writes_it(typed):
    assert read(contract(pay_at=typed))[0].contracts[0].pay_at == "Turn"


def test_a_contract_runs_at_receipt_unless_it_says_otherwise():
    (made,) = read(contract())[0].contracts
    assert (made.name, made.pay_at, made.on_fail, made.cache) == ("job/c", "Receipt", "Block", True)


@pytest.mark.parametrize("key", ["scope", "supersedes", "amends", "commands"])
def test_a_lone_string_is_a_list_of_one(key):
    assert read({key: "x"}) == read({key: ["x"]}) != read({})


@pytest.mark.parametrize("extra", [{"format": 1}, {"meta": {"any": [1]}}, {"$schema": "sow.json"}, {"title": None}])
def test_keys_that_change_nothing(extra):
    assert read(contract() | extra) == read(contract())


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        (contract(payat="Turn"), "unknown key `payat`; did you mean `pay_at`?"),
        ({"Scope": "src"}, "did you mean `scope`?"),
        ({"remarks": "x"}, "the keys here are id, title"),
        ({"in_force": True}, "`in_force`; it belongs under [validity]"),
        ({"pay_at": "Turn"}, "it belongs under [[contracts]], in a file in .ontoref/sows/"),
        ({"cache": False}, "it belongs under [[contracts]]"),
        ({"validity": {"scope": "src/**"}}, "it belongs above the first [table], in a file in .ontoref/sows/"),
        ({"budget": "5s"}, "it belongs in hooks.toml"),
        (contract(supersedes="old"), "it belongs above the first [table]"),
        ({"format": 2, "new_key": 1}, "upgrade"),
        ([], "must be a table of keys, not a list"),
        ({"contracts": {"id": "c"}}, "[[double brackets]]"),
        ({"contracts": [{"id": "c"}]}, '"c": `run` is missing'),
        ({"contracts": [{"run": "true"}]}, "number 1: `id` is missing"),
        ({"contracts": contract()["contracts"] * 2}, "two contracts have the id `c`"),
        (contract(run=" "), "run: must not be empty"),
        (contract(run="a\0b"), "not text"),
        (contract(run="sh -c 'lint {files}'"), "{files} inside quotes"),
        (contract(pay_at="Always"), 'must be Turn, Commit, Receipt or Refute, not "Always"'),
        (contract(cache="false"), "true or false, without quotes"),
        (contract(timeout=0), "must be more than zero"),
        ({"scope": []}, "would cover nothing"),
        ({"id": "../up"}, "no slash"),
        ({"id": ".."}, "no dot or dash"),
        ({"id": "a\nb"}, "one line"),
        ({"supersedes": "a", "amends": "a"}, "both supersedes and amends `a`"),
        ({"supersedes": "a", "validity": {"in_force": False}}, "For a draft, leave out [validity]; for a finished"),
        ({"validity": True}, "validity: must be a table"),
        ({"validity": {"probe": "true"}}, "on_unknown"),
        ({"validity": {"on_unknown": "Stop"}}, "go together"),
        ({"validity": LIVE | {"probe": "true", "on_unknown": "Skip"}}, "not both"),
        ({"validity": {"effective_from": "01/02/2026"}}, "ISO 8601"),
        ({"validity": {"effective_from": dt.time(12)}}, "ISO 8601"),
        ({"validity": {"effective_from": "2026-02-02", "effective_until": "2026-02-01"}}, "is not after"),
    ],
)
def test_a_faulty_sow_is_invalid_with_its_cause(document, cause):
    order, causes = read(document)
    assert order.invalid and cause in causes[0]


def test_a_directive_needs_its_text():
    assert read({}, kind="directive")[1] == ["`text` is missing"]


def test_quotes_right_around_files_are_dropped():
    assert read(contract(run='lint "{files}" | tail'))[0].contracts[0].run == "lint {files} | tail"


def test_a_contracts_scripts_are_named_from_the_root():
    (made,) = read(contract(run="./check.sh && python ../tools/lint.py"), level="web")[0].contracts
    assert (made.dir, made.scripts) == ("web", ["tools/lint.py", "web/check.sh"])


@pytest.mark.parametrize(
    ("data", "kind"),
    [
        (b'\xef\xbb\xbfid = "\xc3\xa9"\r\n', ".toml"),
        (b'\xef\xbb\xbf{"id": "\xc3\xa9"}\r\n', ".json"),
        (b'{"id": "\\u00e9"}', ".json"),
    ],
)
def test_a_file_is_read_as_windows_saves_it(data, kind):
    assert documents.parse(data, kind) == {"id": "é"}


@pytest.mark.parametrize(
    ("data", "kind", "cause"),
    [
        (b'id = "a"\ntitle = "caf\xe9"', ".toml", "is not UTF-8 (at line 2)"),
        ('id = "a"'.encode("utf-16-le"), ".toml", "save it as UTF-8"),
        (b'id = "a"\r\nscope = src\r\n', ".toml", "(at line 2, column 9: 'src')"),
        ('id =\xa0"a"'.encode(), ".toml", r"column 5: '\xa0"),
        (b'id = "a"\rtitle = "b"', ".toml", r"end of document after a statement (at line 1, column 9: '\rtitle"),
        (b'id = "a"\nscope = [\n', ".toml", "(at line 2, where the file ends)"),
        (b"```json\n{}\n```", ".json", "(at line 1, column 1: '```json')"),
        (b'{"id": "a",\n}', ".json", "comma"),
        (b"", ".json", "it is empty"),
        (b'{"id": "a", "id": "b"}', ".json", "the key `id` twice"),
        (b"[" * 65 + b"]" * 65, ".json", "nested deeper"),
        (b"a = " + b"[" * 5000, ".toml", "nested deeper"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_file_that_cannot_be_parsed_is_named_with_its_line(data, kind, cause):
    with pytest.raises(ValueError) as raised:
        documents.parse(data, kind)
    assert cause in str(raised.value)


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("budget", "10m", "at most 9m"),
        ("max_blocks", -1, "from 0 up"),
        ("jobs", "4", "without quotes"),
        ("levels", ["../other"], "inside the repository"),
        ("planner", ["sh", 1], "text in quotes"),
        ("max_block", 1, "did you mean `max_blocks`?"),
    ],
)
def test_the_valid_keys_of_invalid_settings_apply(key, value, cause):
    settings, causes = schema.settings({"turn_time": "1m", key: value})
    assert cause in causes[0]
    assert settings == replace(schema.settings({"turn_time": 60})[0], valid=False)


def test_faulty_files_are_each_named_and_take_no_other_down(project):
    project.sow("good", project.contract("c"))
    project.write(".ontoref/sows/wo-2.JSON", json.dumps({"validity": LIVE}))
    project.write(".ontoref/sows/README.md", "Not terms.")
    faults = {
        project.write(".ontoref/sows/torn.toml", "id = "): "is not valid TOML",
        project.write(".ontoref/sows/huge.toml", "#" * (1 << 20) + "\n"): "is over the limit of 1 MiB",
        project.write(".ontoref/sows/other.yaml", "id: x"): "is not read",
        project.write(".ontoref/hooks.json", "{}"): "is not read",
        project.root / ".ontoref/sows/pipe.toml": "is not a regular file",
    }
    project.sh("mkfifo .ontoref/sows/pipe.toml && ln -s . .ontoref/sows/loop")

    said = project.run("sow", "check", status=1).stdout.splitlines()

    assert len(said) == len(faults)
    for file, cause in faults.items():
        assert any(line.startswith(f"[invalid] {file.relative_to(project.root)}: {cause}") for line in said)
    assert project.states() == dict.fromkeys(["huge", "pipe", "torn"], "invalid") | {
        "good": "in-force",
        "wo-2": "in-force",
    }


def test_a_file_that_is_rewritten_at_once_with_the_same_size_is_read_again(project):
    project.write(".ontoref/sows/job.toml", "validity.in_force = true ")
    assert project.states() == {"job": "in-force"}
    project.write(".ontoref/sows/job.toml", "validity.in_force = false")
    assert project.states() == {"job": "not-in-force"}


def test_levels_are_planned_together_each_in_its_own_folder(project):
    project.settings(levels=["apps/web/"])
    project.sow("old", project.contract("c"))
    shared = project.contract("shared", scope="//src/**")
    web = {"at": "apps/web/.ontoref/sows", "scope": ["src/**", "//src/lib.py"], "supersedes": "old"}
    project.sow("web", project.contract("c", scope="*.js"), shared, **web)

    plan = project.json("dry-run", "src/a.js", "../../src", cwd=project.root / "apps/web")

    assert [(due["contract"], due["dir"], due["paths"]) for due in plan["due"]] == [
        ("c", "apps/web", ["apps/web/src/a.js"]),
        ("shared", "apps/web", ["src/lib.py"]),
    ]
    assert plan["not_due"] == [{"sow": "old", "contract": "c", "why": "superseded"}]


def test_check_names_a_level_without_terms_and_terms_without_a_level(project):
    project.settings(levels="typo")
    project.sow("web", at="web/.ontoref/sows")
    done = project.run("sow", "check", status=1)
    assert "`typo` has no .ontoref/ folder" in done.stdout and "the terms in web are not read" in done.stderr
