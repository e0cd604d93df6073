from __future__ import annotations

import operator
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, SupportsIndex, overload

from shardfs import _native
from shardfs._arguments import Sets, Setting, locations, setting_texts


def open(sets: Sets, /, steps: str = "", **settings: Setting) -> View:
    """Opens a set, or a list of sets, as it is now. Later commits do not show.

    `steps` is a path such as "label=3/@shuffle=1". The settings are those of `shardfs query`.
    """
    return View(_native.open(locations(sets), os.fsencode(steps), list(setting_texts(settings))))


class View:
    """Samples in an order, and a PyTorch map-style dataset. `shardfs.open` makes one.

    A sample is a dict of int, float, str, bytes, NumPy arrays and None. Samples that are read in
    order, by an iterator or by index, are fetched ahead.
    """

    __module__ = "shardfs"

    def __init__(self, native: _native.View) -> None:
        self._native = native

    def __len__(self) -> int:
        return self._native.size()

    def __getitem__(self, index: SupportsIndex) -> dict[str, Any]:
        if isinstance(index, slice | str):
            raise TypeError('a view takes a position; use steps("@rows=A..B") or "@columns=A,B"')
        return self._native.sample(index)

    def __getitems__(self, indices: Iterable[SupportsIndex]) -> list[dict[str, Any]]:
        """Reads several samples at once. PyTorch's DataLoader calls it."""
        return self._native.samples(indices)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return self._native.iterate(0)

    def batches(self, size: int) -> Iterator[dict[str, Any]]:
        """Dicts of columns, of `size` samples each but for the last.

        Numbers, and arrays of a fixed shape, come as one NumPy array. All else comes as a list,
        and so does a column in which a sample of the batch has no value.
        """
        if size < 1:
            raise ValueError(f"a batch has at least 1 sample, not {size}")
        return self._native.iterate(operator.index(size))

    def steps(self, steps: str) -> View:
        """This view with further steps, on the same snapshot."""
        return View(self._native.then(os.fsencode(steps)))

    @property
    def schema(self) -> dict[str, str]:
        """Each column's type, such as "int32", "bytes" or "float32[-1,4]"."""
        return self._native.schema()

    @property
    def names(self) -> Names:
        """The samples' lasting names, such as "00000042", in the view's order."""
        return Names(self._native)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """The samples for pyarrow, DuckDB or Polars, with the types of their source."""
        return self._native.stream()

    def __reduce__(self) -> tuple[Callable[[str], View], tuple[str]]:
        # A worker that is being spawned gets its pickle through a private pipe.
        spawning = sys.modules.get("multiprocessing.context")
        is_private = spawning is not None and spawning.get_spawning_popen() is not None
        return _open_described, (self._native.description(is_private),)

    def __copy__(self) -> View:
        return self.steps("")

    def __deepcopy__(self, memo: object) -> View:
        return self.steps("")

    def __repr__(self) -> str:
        steps = f" {self._native.steps()!r}" if self._native.steps() else ""
        return f"<shardfs.View {self._native.path()!r}{steps}: {len(self)} samples>"


def _open_described(description: str) -> View:
    return View(_native.open_described(description))


class Names(Sequence[str]):
    """A view's names. They take no memory until they are read, and compare like a list."""

    __module__ = "shardfs"

    def __init__(self, native: _native.View) -> None:
        self._native = native

    def __len__(self) -> int:
        return self._native.size()

    @overload
    def __getitem__(self, index: int) -> str: ...
    @overload
    def __getitem__(self, index: slice) -> list[str]: ...
    def __getitem__(self, index: int | slice) -> str | list[str]:
        if isinstance(index, slice):
            return [self._native.name(each) for each in range(len(self))[index]]
        return self._native.name(index)

    def __iter__(self) -> Iterator[str]:
        return map(self._native.name, range(len(self)))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Names | list):
            return NotImplemented
        return len(self) == len(other) and all(map(operator.eq, self, other))

    def __reduce__(self) -> tuple[type[list[str]], tuple[list[str]]]:
        return list, (list(self),)

    def __repr__(self) -> str:
        return f"[{', '.join(map(repr, self[:5]))}{', ...' if len(self) > 5 else ''}]"
