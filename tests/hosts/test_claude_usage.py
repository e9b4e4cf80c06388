"""The passes that the server makes within one of Claude's responses, which its totals may leave out."""

import json

import pytest

from ontoref_hooks import hosts
from ontoref_hooks.state.records.spend import Usage

READER = hosts.named("claude").usage


def tokens(input, output, **more):
    return {"input_tokens": input, "output_tokens": output, **more}


def counted(*iterations):
    """Return the usage by model of a response whose totals are 300 and 30."""
    message = {"id": "m", "model": "small", "usage": tokens(300, 30, iterations=iterations)}
    line = json.dumps({"type": "assistant", "message": message}).encode()
    responses = [*READER.consultations(line), READER.response(line)]
    assert len({response.id for response in responses}) == len(responses)
    return {response.model: response.usage for response in responses}


@pytest.mark.parametrize("iterations", [(), (tokens(100, 10), tokens(200, 20))])
def test_passes_that_the_totals_include_are_counted_once(iterations):
    assert counted(*iterations) == {"small": Usage(input=300, output=30)}


def test_an_advisors_tokens_are_counted_under_its_own_model():
    advice = tokens(5000, 700, type="advisor_message", model="large")
    assert counted(tokens(100, 10), advice, tokens(200, 20), advice) == {
        "small": Usage(input=300, output=30),
        "large": Usage(input=10_000, output=1400),
    }


@pytest.mark.parametrize("extra", [{"type": "advisor_message", "model": "small"}, {"type": "compaction"}])
def test_other_passes_of_the_same_model_are_added(extra):
    assert counted(tokens(5000, 700, **extra), tokens(300, 30)) == {"small": Usage(input=5300, output=730)}
