"""Sum a function over blocks of rows, for each set in a batch of parameters.

The function is written once. NumPy runs it on small work, which is over before JAX could have
compiled it, and JAX on large work. Sizes alone decide, so a seed always gives the same result.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from mixcheck.core.arrays import AnyArray, Array, slices

# (static, parameters, rows (..., c, B), their counts (..., B)) -> arrays summed over those rows
BlockFunction: TypeAlias = Callable[
    [Any, tuple[AnyArray, ...], AnyArray, AnyArray], tuple[Any, ...]
]

WORTH_COMPILING = 2**19  # values in one pass: runs * components * columns * rows
_BLOCK_VALUES = 2**15  # what stays in the processor's cache


@dataclass(frozen=True)
class Blocks:
    """Rows (m, c) with counts (m,), or replicates (tables, m, c) with counts (tables, m)."""

    values: Array
    counts: Array

    def sum(
        self,
        function: BlockFunction,
        static: Hashable,
        parameters: tuple[Array, ...],
        tables: Array | None,
        compilable: bool,
    ) -> tuple[Array, ...]:
        """The first of `parameters` is (runs, components). `tables` picks each run's replicate."""
        n_runs, n_rows = len(parameters[0]), self.counts.shape[-1]
        width = parameters[0].shape[1] * self.values.shape[-1]
        if self.counts.ndim == 1:
            tables = None
        if compilable and n_runs * width * n_rows >= WORTH_COMPILING:
            return self._compiled.sum(function, static, parameters, tables)
        # A block's sums can be as large as the square of the parameters, whatever its rows.
        block_rows = min(max(_BLOCK_VALUES // width, 256, self.values.shape[-1] ** 2), n_rows)
        block_runs = max(_BLOCK_VALUES // (width * block_rows), 1)
        found: list[tuple[Any, ...]] = []
        for runs in slices(n_runs, block_runs):
            own = tuple(leaf[runs] for leaf in parameters)
            table = () if tables is None else tables[runs]
            y, counts = self._columns[table], self.counts[table]
            sums = [
                function(static, own, y[..., rows], counts[..., rows])
                for rows in slices(n_rows, block_rows)
            ]
            found.append(sums[0] if len(sums) == 1 else tuple(map(sum, zip(*sums, strict=True))))
        return found[0] if len(found) == 1 else tuple(map(np.concatenate, zip(*found, strict=True)))

    @cached_property
    def _columns(self) -> Array:
        return np.ascontiguousarray(self.values.swapaxes(-1, -2))

    @cached_property
    def _compiled(self) -> Any:
        from mixcheck.core.compute.compiled import Chunks  # only large work imports JAX

        return Chunks(self.values, self.counts)
