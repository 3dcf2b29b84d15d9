"""They stand in for `dataclasses`, so each test runs on both."""

import dataclasses
import pickle

import pytest

from jocl.backend import quick_dataclasses
from jocl.backend.options import Settings


@pytest.fixture(params=[dataclasses, quick_dataclasses], ids=["standard", "quick"])
def module(request):
    return request.param


@pytest.mark.parametrize("slots", [False, True])
def test_fields_are_inherited_and_take_defaults(module, slots):
    @module.dataclass(slots=slots)
    class Base:
        name: str

    @module.dataclass(slots=slots)
    class Child(Base):
        size: int = 4
        items: list = module.field(default_factory=list)

        def __post_init__(self):
            self.items.append(self.size)

    first, second = Child("a"), Child(name="b", size=2)
    assert (first.name, first.items, second.items) == ("a", [4], [2])
    assert Child.__match_args__ == ("name", "size", "items")
    assert repr(first).endswith("Child(name='a', size=4, items=[4])")
    assert module.replace(second, name="c", items=[]) == Child("c", 2)
    assert hasattr(first, "__dict__") != slots
    with pytest.raises(TypeError, match="name"):
        Child()
    with pytest.raises(TypeError, match="colour"):
        module.replace(first, colour=1)


def test_only_frozen_ones_are_hashed_by_value(module):
    def define(**options):
        return module.dataclass(**options)(type("Point", (), {"__annotations__": {"x": int}}))

    frozen, other, mutable, unique = (
        define(frozen=True),
        define(frozen=True),
        define(),
        define(eq=False),
    )
    assert len({frozen(1), frozen(1), frozen(2), other(1)}) == 3
    assert len({unique(1), unique(1)}) == 2
    assert mutable(1) == mutable(1) != mutable(2)
    with pytest.raises(TypeError, match="unhashable"):
        hash(mutable(1))


def test_one_survives_the_way_to_a_compiler_process():
    settings = Settings(lanes=4)
    assert pickle.loads(pickle.dumps(settings)) == settings != Settings()
