"""The meter on recorded transcripts, and on ones that are cut, replaced or strange."""

import json
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from metered import append, response, said

from ontoref_hooks import hosts
from ontoref_hooks.base import clock, codec
from ontoref_hooks.hosts.events import Event
from ontoref_hooks.spend import meter, totals
from ontoref_hooks.state.records.spend import Meter
from ontoref_hooks.terms.model import Price

RECORDED = Path(__file__).parents[1] / "fixtures/transcripts"


class Gauge:
    """Feeds events to a meter that is stored and read back between them."""

    def __init__(self, file, host="claude", session="one"):
        self.file, self.host, self.session = file, host, session
        self.meter, self.prompt_id, self.trouble = None, "", ""

    def send(self, kind, **fields):
        reader = hosts.named(self.host).usage
        usual = {"transcript": str(self.file), "prompt_id": self.prompt_id}
        event = Event(kind=kind, host=self.host, session=self.session, cwd="/", sent=clock.ticks(), **usual | fields)
        now = meter.meter_for(self.meter, event, reader, "", clock.now())
        if kind != "prompt":
            meter.find_subagents(now, reader)
            self.trouble = meter.count_new(now, reader, clock.Deadline(), at_rest=kind == "stop")
        self.meter = codec.loads(codec.dumps(now), Meter)
        return totals.total(now.shares, {}, now.calls)

    def prompt(self, id):
        self.prompt_id = id
        self.send("prompt")
        append(self.file, said(id))

    def tokens(self):
        return self.send("stop").tokens


@pytest.fixture
def gauge(tmp_path):
    made = Gauge(tmp_path / "one.jsonl")
    made.prompt("first")
    append(made.file, response(700_000))
    made.prompt("second")
    return made


def recorded(name, folder):
    """A gauge that has seen the prompt, after which the files were written; and what the model reported."""
    main = min((RECORDED / name).glob("*.jsonl"))
    opening = json.loads(main.read_text().partition("\n")[0])
    session = opening.get("payload", {}).get("session_id") or opening.get("sessionId") or main.stem
    gauge = Gauge(folder / name / main.name, name.partition("-")[0], session)
    gauge.send("prompt")
    shutil.copytree(RECORDED / name, folder / name)
    return gauge, json.loads((RECORDED / name / "usage.json").read_text())


@pytest.mark.parametrize(("name", "calls"), [("claude", 5), ("codex", 3), ("codex-subagent", 3), ("gemini", 3)])
def test_the_count_is_what_the_model_reported(name, calls, tmp_path):
    gauge, facts = recorded(name, tmp_path)
    kinds = ["input", "output"] + ([] if name == "gemini" else ["cache_write", "cache_write_1h"])
    reported = [request["usage"] for request in facts["model_reported"]]
    total = gauge.send("stop")
    assert total.tokens == sum(usage[kind] for usage in reported for kind in kinds)
    assert (total.cache_read, total.calls, gauge.trouble) == (sum(u["cache_read"] for u in reported), calls, "")


def test_dollars_are_the_clients_own_at_its_prices(tmp_path):
    gauge, facts = recorded("claude", tmp_path)
    gauge.send("stop")
    prices = {"claude-opus-*": Price(input=4, output=20, cache_read=0.2, cache_write=5, cache_write_1h=8)}
    opus, haiku = totals.by_model(gauge.meter.shares, prices).values()
    assert opus.usd == pytest.approx(facts["client_total"]["modelUsage"]["claude-opus-5-6"]["costUSD"])
    assert haiku.usd is None


@pytest.mark.parametrize(
    ("name", "title", "tokens"), [("claude", "general-purpose", 30_624), ("codex-subagent", "Turing", 5506)]
)
def test_a_subagents_share_is_its_own(name, title, tokens, tmp_path):
    gauge, _ = recorded(name, tmp_path)
    gauge.send("stop")
    assert [(who[1], t.tokens) for who, t in totals.by_subagent(gauge.meter.shares, {}).items()] == [(title, tokens)]


def test_another_codex_session_in_the_same_folder_is_left_out(tmp_path):
    gauge, _ = recorded("codex-subagent", tmp_path)
    shutil.copy(next((RECORDED / "codex").glob("*.jsonl")), gauge.file.parent)
    assert gauge.tokens() == 15_005 + 1510


def test_a_gemini_subagent_is_counted(tmp_path):
    gauge, _ = recorded("gemini", tmp_path)
    line = {"id": "child", "type": "gemini", "model": "m", "tokens": {"input": 90, "output": 5, "thoughts": 5}}
    append(gauge.file.parent / gauge.session / "helper.jsonl", json.dumps(line) + "\n")
    assert gauge.tokens() == 11_012 + 100


def test_usage_that_came_too_late_for_the_transcript_leaves_a_lower_bound(tmp_path):
    late, prompt = (recorded(name, tmp_path)[0].tokens() for name in ("claude-late-usage", "claude"))
    assert 0.98 * prompt < late < prompt


@settings(max_examples=10, deadline=None, derandomize=True, database=None)
@given(st.sampled_from(["claude", "codex", "gemini"]), st.lists(st.floats(0, 1), max_size=12))
def test_the_count_is_the_same_wherever_the_events_fall(tmp_path_factory, name, cuts):
    whole = recorded(name, tmp_path_factory.mktemp("whole"))[0].send("stop")
    gauge, _ = recorded(name, tmp_path_factory.mktemp("pieces"))
    data = gauge.file.read_bytes()
    for cut in sorted(cuts):
        gauge.file.write_bytes(data[: int(cut * len(data))])
        assert gauge.send("after-tool").tokens <= whole.tokens
    gauge.file.write_bytes(data)
    assert gauge.send("stop") == whole


def test_an_old_subagent_counts_only_for_what_it_does_after_the_prompt(gauge):
    file = gauge.file.with_suffix("") / "subagents/agent-a.jsonl"
    append(file, response(5000))
    gauge.prompt("third")
    append(file, response(30))
    assert gauge.tokens() == 30


def test_a_forked_sessions_history_is_not_this_turns(tmp_path):
    gauge = Gauge(tmp_path / "fork.jsonl")
    gauge.prompt_id = "new"
    gauge.send("prompt")
    append(gauge.file, said("old") + response(9000) + said("new") + response(12))
    assert gauge.tokens() == 12


def test_a_turn_whose_prompt_was_not_seen_is_found_by_its_id(gauge):
    append(gauge.file, response(5000) + said("unseen") + response(40))
    append(gauge.file.with_suffix("") / "subagents/agent-old.jsonl", said("second") + response(6000))
    append(gauge.file.with_suffix("") / "subagents/agent-new.jsonl", said("unseen") + response(2))
    gauge.prompt_id = "unseen"
    assert gauge.tokens() == 42


REPLACEMENTS = {
    "by a copy": lambda text: text,
    "with more at its start": lambda text: response(800_000) * 9 + text,
    "without its start": lambda text: text.partition("\n")[2],
    "without its last response": lambda text: "".join(text.splitlines(True)[:-1]),
    "by another session's": lambda text: (said("other") + response(800_000)) * 9,
    "by nothing": lambda text: "",
}


@pytest.mark.parametrize("how", REPLACEMENTS)
def test_a_replaced_transcript_adds_nothing_and_is_read_on(gauge, how):
    append(gauge.file, response(100) + response(20) + response(3))
    assert gauge.tokens() == 123
    text = gauge.file.read_text()
    gauge.file.unlink()
    append(gauge.file, REPLACEMENTS[how](text))
    assert gauge.tokens() == 123
    append(gauge.file, response(4000))
    assert gauge.tokens() == 4123


def test_a_session_that_moves_its_files_is_followed(gauge, tmp_path):
    append(gauge.file, response(5))
    append(gauge.file.with_suffix("") / "subagents/agent-a.jsonl", response(60))
    assert gauge.tokens() == 65
    gauge.file.with_suffix("").rename(tmp_path / "moved")
    gauge.file = gauge.file.rename(tmp_path / "moved.jsonl")
    append(gauge.file, response(100))
    assert gauge.tokens() == 165


def test_a_huge_line_is_passed_over_once_even_before_it_ends(gauge, monkeypatch):
    monkeypatch.setattr(meter, "LONGEST_LINE", 1000)
    append(gauge.file, response(1) + '{"type": "user", "text": "' + "x" * 50_000)
    assert gauge.tokens() == 1
    assert gauge.file.stat().st_size - gauge.meter.cursors[""].offset < 1000
    append(gauge.file, '"}\n' + response(20))
    assert (gauge.tokens(), gauge.trouble) == (21, "")


@pytest.mark.parametrize("junk", ["not json", "[1]", "null", "[" * 100_000, '{"type": {"a": 1}}', "\0\0"], ids=len)
def test_junk_among_responses_is_passed_over(gauge, junk):
    append(gauge.file, f"{response(1)}{junk}\n{response(20)}")
    assert (gauge.tokens(), gauge.trouble) == (21, "")


def test_half_a_character_in_a_response_does_not_hide_its_usage(gauge):
    append(gauge.file, response(7).replace("thought", "\\ud83d").replace("\n", "\r\n"))
    assert gauge.tokens() == 7


@pytest.mark.parametrize(
    "line",
    [
        *(response(wrong) for wrong in (-5, "9000", 10**30, True, None, {"total": 9000})),
        response(9000).replace("usage", "consumption"),
        response(9000).replace("assistant", "model-turn"),
        "not json\n",
    ],
    ids=range(9),
)
def test_a_new_shape_counts_for_nothing_and_is_named(gauge, line):
    append(gauge.file, line)
    assert gauge.tokens() == 0 and "not in a shape" in gauge.trouble


@pytest.mark.parametrize("make", [lambda file: None, os.mkfifo, os.mkdir], ids=["missing", "pipe", "folder"])
def test_what_is_no_file_is_named_and_not_waited_for(gauge, make):
    gauge.file.unlink()
    make(gauge.file)
    gauge.send("prompt")
    assert gauge.tokens() == 0 and "cannot be read" in gauge.trouble


def test_what_there_is_no_time_for_waits_for_the_next_event(gauge):
    append(gauge.file, response(9))
    meter.count_new(gauge.meter, hosts.named("claude").usage, clock.Deadline(0), at_rest=False)
    assert gauge.meter.shares == []
    assert gauge.tokens() == 9


def test_what_has_been_read_is_not_read_again(gauge):
    append(gauge.file, response(1000) + response(1) * 9)
    assert gauge.tokens() == 1001
    gauge.meter.counted = []
    append(gauge.file, response(20))
    assert gauge.tokens() == 1021


def test_two_responses_whose_ids_share_a_checksum_are_both_counted(gauge):
    append(gauge.file, response(1000, id="plumless") + response(1) + response(20, id="buckeroo"))
    assert gauge.tokens() == 1021


def test_a_responses_later_calls_are_not_counted_before_they_are_made(gauge):
    append(gauge.file, response(1, calls=4) + response(1, calls=3))
    assert gauge.send("before-tool").calls == 4
    assert gauge.send("stop").calls == 7


def test_a_command_to_the_host_starts_no_turn(gauge):
    append(gauge.file, response(8))
    assert gauge.send("compacted", prompt_id="of-the-command").tokens == gauge.tokens() == 8


def test_a_codex_subagent_whose_file_lies_elsewhere_is_found_by_its_events(tmp_path):
    gauge, _ = recorded("codex-subagent", tmp_path)
    child = max(gauge.file.parent.glob("*.jsonl")).rename(tmp_path / "elsewhere.jsonl")
    assert gauge.send("before-tool", subagent="child", transcript=str(child)).tokens == 15_005 + 1510
