"""A source that is far past a limit is refused before it is parsed."""

import pytest

from jocl.backend.compiler import entry_points, excess, lowering
from jocl.backend.compiler.products import Recipe, Unit


def build(source):
    return entry_points.build(Recipe("executable", (Unit((("k.cl", source),), (), {}),)), "", "")


def chain(depth, bottom, call):
    calls = "".join(f"void f{n + 1}(global int *v) {{ f{n}(v); }}\n" for n in range(depth))
    return f"void f0(global int *v) {{ {bottom} }}\n{calls}kernel void k(global int *v) {{{call}}}"


def long_function(call):
    return f"void f(global int *v) {{ {'++*v; ' * 400} }}\nkernel void k(global int *v) {{{call}}}"


@pytest.fixture(autouse=True)
def _low_limit(monkeypatch):
    monkeypatch.setattr(excess, "MAX_STATEMENTS", 399)


@pytest.mark.parametrize(
    ("source", "place", "words"),
    [
        (chain(700, "barrier(0);", "f700(v);"), "k.cl:561:1", "between 'f560' and a barrier"),
        (long_function("f(v);"), "k.cl:1:1", "'f' has over 399 statements"),
    ],
    ids=["depth", "statements"],
)
def test_it_is_refused_unparsed(source, place, words, monkeypatch):
    monkeypatch.delattr(lowering, "translate")
    outcome = build(source)
    assert outcome.result is None
    assert outcome.log.startswith(f"{place}: error")
    assert words in outcome.log


@pytest.mark.parametrize(
    "source",
    [
        chain(700, "int barrier = 1; *v = barrier;", "f700(v);"),
        chain(700, "barrier(0);", "f9(v);"),
        long_function(""),
        f"kernel void k(global int *v) {{ constant int t[] = {{{'1, ' * 900}}}; *v = t[*v]; }}",
    ],
    ids=["no barrier", "depth not reached", "statements not reached", "table"],
)
def test_what_is_only_large_builds(source):
    outcome = build(source)
    assert outcome.result, outcome.log
