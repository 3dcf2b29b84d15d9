"""Code that a process begins before it is asked, and the functions that recur between kernels."""

import pytest

from jocl.backend.compiler import entry_points, first_code
from jocl.backend.compiler.codegen import objects
from jocl.backend.compiler.products import Product, Recipe, Unit
from jocl.backend.options import Settings, parse_options


def built(*factors):
    source = "".join(
        f"kernel void k{number}(global int *v) {{ v[get_global_id(0)] *= {factor}; }}"
        for number, factor in enumerate(factors)
    )
    recipe = Recipe("executable", (Unit((("", source),), (), {}),))
    return entry_points.build(recipe, "", "").result


def order_for(product, name="k0", options=()):
    kernel = Product.decode(product).stored_kernel(name)
    return first_code.Order(kernel, parse_options(options).settings, "")


@pytest.fixture
def written(monkeypatch):
    names, write = [], first_code.Order.write
    monkeypatch.setattr(first_code, "_latest_digests", set())
    monkeypatch.setattr(first_code, "_begun", {})
    monkeypatch.setattr(
        first_code.Order, "write", lambda it: names.append(it.kernel.signature.name) or write(it)
    )
    return names


def test_what_was_begun_is_used_once_and_gives_the_same_code(written):
    first_code.begin(product := built(3), Settings(), "")
    early = first_code.make(order_for(product))
    assert written == ["k0"]
    assert first_code.make(order_for(product)) == early
    assert written == ["k0", "k0"]


@pytest.mark.parametrize("factor, options", [(5, []), (3, ["-jocl-disable=contiguous"])])
def test_it_is_not_used_for_another_kernel_of_that_name_or_other_options(written, factor, options):
    order = order_for(built(factor), options=options)
    want = first_code.make(order)
    first_code.begin(built(3), Settings(), "")
    assert first_code.make(order) == want
    assert len(written) == 3


def test_only_the_edited_kernel_of_a_small_program_is_begun(written):
    for factors in (3, 5), (3, 5), (3, 7), (11, 13, 17, 19, 23):
        first_code.begin(built(*factors), Settings(), "")
    assert written == ["k0", "k1"]


def test_a_second_kernel_of_the_same_kind_needs_only_its_own_statements_compiled(monkeypatch):
    first_code.make(order_for(built(3)))
    texts, compile_module = [], objects.compile_module
    monkeypatch.setattr(
        objects,
        "compile_module",
        lambda text, *rest: texts.append(text) or compile_module(text, *rest),
    )
    code = first_code.make(order_for(built(5)))
    assert [text.count("define ") for text in texts] == [1]
    assert code.own_bytes == len(code.helpers[-1])
