"""A chat template is untrusted."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import pytest

import callsift
from callsift.registry import _sandbox
from callsift.registry._sandbox import Template, TemplateRefused

LOOPS = "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}"
DOUBLING = (
    "{% set n = namespace(s='ab') %}{% for a in range(99) %}{% set n.s = n.s ~ n.s %}{% endfor %}"
)


def echo(text):
    return Template("{{ messages[0].content }}").render([{"role": "user", "content": text}])


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        (LOOPS, "CPU time"),
        ("{{ 9 ** (9 ** 9) }}", "CPU time"),
        (DOUBLING, "memory"),
        ("{{ 'a' * 600000 }}", "characters"),
        ("a" * 600_000, "characters"),
    ],
    ids=["loops", "one long step", "doubling", "long output", "long template"],
)
@pytest.mark.sweep(1)
def test_a_template_past_a_limit_is_refused_and_the_next_one_renders(text, limit):
    with pytest.raises(ValueError, match=f"is refused: .*{limit}"):
        callsift.derive(text)
    assert echo("next") == "next"


def test_detection_gives_a_refusal_as_its_reason():
    found = callsift.detect("{% if messages[-1].tool_calls %}" + DOUBLING + "{% endif %}")
    assert (found.parser, "memory" in found.reason) == (None, True)


def test_the_time_limit_is_for_all_renderings_together(monkeypatch):
    monkeypatch.setattr(_sandbox, "_SECONDS", 0.5)
    monkeypatch.setattr(_sandbox, "_SECONDS_EARNED_PER_RENDERING", 0.001)
    slow = Template(LOOPS.replace("99999", "9", 1))
    with pytest.raises(TemplateRefused):
        for _ in range(2000):
            slow.render([])


def test_a_renderer_that_has_exited_is_replaced():
    echo("first")
    _sandbox._renderer._process.kill()
    assert echo("second") == "second"


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # of forking beside threads
def test_threads_and_forks_get_their_own_answers():
    texts = [str(number) for number in range(40)]
    echo("started")
    with multiprocessing.get_context("fork").Pool(1) as pool, ThreadPoolExecutor(4) as threads:
        forked = pool.map_async(echo, texts)
        assert list(threads.map(echo, texts[::-1])) == texts[::-1]
        assert forked.get() == texts
