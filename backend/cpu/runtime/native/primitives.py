"""What native code can call beside its own functions.

The first group becomes instructions; the loader binds the second to C functions. Reading and
writing a field or a word are atomic too, with acquire and release order.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

_Function = TypeVar("_Function")


def inline(function: _Function) -> _Function:
    """Has every call of the function replaced by its body."""
    return function


exchange: Callable[[int, int], int]
"""Atomically store the value in the field or word, and give what it held."""
fetch_add: Callable[[int, int], int]
"""Atomically add to the field or word, and give what it held."""
peek: Callable[[int, int], int]
"""The unsigned number at any address. Its size in bytes is a literal. This is not atomic."""
poke: Callable[[int, int, int], None]
"""The other way round."""
update: Callable[[str, int, int, int], None]
"""As `poke`, but atomic, and by the operation that LLVM's `atomicrmw` has under that name."""
update_line: Callable[[str, int, int, int], None]
"""The same for 64 bytes of such numbers, by those at the last address. This is not atomic."""
differing: Callable[[int, int], int]
"""A bit for each of the 16 ints at an address that is not the given one."""
lowest_bit: Callable[[int], int]
"""Its number. There must be one."""
prefetch_to_write: Callable[[int], None]
word: Callable[[Any, int], int]
"""One of the words at an address. Unlike `words[index]` it is not atomic, so loops vectorise."""
set_word: Callable[[Any, int, int], None]
stream_line: Callable[[int, int], None]
"""Copy 64 bytes to the first address, which is aligned to as many, without caching them."""
end_stream: Callable[[], None]
"""Orders those copies before later writes."""
release: Callable[[], None]
"""Whoever sees a later write sees the earlier ones too."""
acquire: Callable[[], None]
"""Later reads are not made before the earlier ones."""
address_of: Callable[[Any], Any]
"""Of a field, a word or a local variable."""
view: Callable[[Any], Any]
"""The same bits as another type."""
call: Callable[..., int]
"""Call the address that is the first argument."""
relax: Callable[[], None]
"""Tell the processor that this is a spin loop."""
standardise_floats: Callable[[], int]
"""Have this thread round to nearest, keep denormals and never trap. Gives its earlier mode."""
restore_floats: Callable[[int], None]

calloc: Callable[[int, int], Any]
free: Callable[[int], None]
memmove: Callable[[int, int, int], None]
yield_processor: Callable[[], None]
read_clock: Callable[[int], int]
"""Python's performance counter, which some versions return and others store at the address."""
allocate_semaphore: Callable[[], int]
acquire_semaphore: Callable[[int, int, int], int]
"""Takes a timeout in microseconds, or -1, and 0. The low byte is 1 if it was acquired."""
release_semaphore: Callable[[int], None]
address_in_int: Callable[[int], Any]
"""From here to `set_discard` they take or give Python objects, and need the GIL."""
address_in_bytes: Callable[[int], Any]
new_int: Callable[[int], int]
tuple_item: Callable[[int, int], int]
list_size: Callable[[int], int]
list_append: Callable[[int, int], int]
list_replace: Callable[[int, int, int, int], int]
"""Takes the ends of a slice, and its new items or 0."""
set_size: Callable[[int], int]
set_add: Callable[[int, int], int]
set_discard: Callable[[int, int], int]
leave_python: Callable[[], int]
"""Gives up the GIL, which `enter_python` takes again, given the result."""
enter_python: Callable[[int], None]
ensure_gil: Callable[[], int]
release_gil: Callable[[int], None]
fetch_error: Callable[[int, int, int], None]
"""Moves the thread's pending Python exception to three addresses."""
restore_error: Callable[[int, int, int], None]
