"""The combinations of level and roughness that some images have."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.spatial.distance import cdist

from ...arrays.cells import Cells
from ...utils.saved import FINITE, POSITIVE, Saved, damaged, read_numbers
from ...utils.types import Array
from .levels import Levels

_STEPS = 12  # in an image's range; within one, a border hardly moves
_ROUGHNESS_STEP = 0.75  # octaves: three times the scatter between cells of one noise
_SMOOTH = 0.06  # steps; less noise than this makes no difference to the labels
_GROUPS, _MOST_LOOKS = 4, 512  # more channels are averaged in groups, and rarer looks are dropped
# In real images every level occurs somewhere. So a look that covers much of an image is known only
# as far as it was no more than ten times rarer, counting its neighbours for a tenth.
_COMMON, _RARER, _NEAR = 0.05, 10, 0.1
_FARTHEST = 500  # steps


@dataclass(frozen=True)
class Looks:
    origin: Array  # (channel,)
    step: Array  # (channel,)
    known: Array  # (n, group + 1), in whole steps
    shares: Array  # (n,), of the known images

    @classmethod
    def on_scale(cls, levels: Levels) -> Self:
        """Return looks of which none is known yet."""
        span = np.max([levels.high - levels.low, levels.contrast, 6 * levels.noise], axis=0)
        step = span / _STEPS
        # A constant channel is of no account.
        return cls(levels.ground, np.where(step > 0, step, 1e300), np.empty(0), np.empty(0))

    def knowing(self, images: Sequence[Cells]) -> Self:
        means, deviations = zip(*((cells.means, cells.deviations) for cells in images), strict=True)
        looks, _, counts = self._distinct(Cells(np.vstack(means), np.vstack(deviations)))
        common = np.argsort(-counts, kind="stable")[:_MOST_LOOKS]
        return replace(self, known=looks[common], shares=(counts[common] / counts.sum()).round(5))

    def distances(self, cells: Cells, known: Array | None = None) -> Array:
        """Return how many steps each cell lies from the nearest known look."""
        looks, which, _ = self._distinct(cells)
        squares = _squares(looks, self.known if known is None else known)
        return np.asarray(np.sqrt(squares.min(axis=1))[which])

    def misfit(self, cells: Cells) -> float:
        """Return the share of an image that looks like no known one. What it lacks is free.

        Half of it is judged without the roughness, which no gain or offset may be able to mend.
        """
        looks, which, counts = self._distinct(cells)
        shares, costs = counts / len(which), []
        for columns in (slice(None), slice(-1)):
            squares = _squares(looks[:, columns], self.known[:, columns])
            cost, is_common = np.minimum(squares.min(axis=1) / 4, 1), shares > _COMMON
            excess = 1 - _RARER * _NEAR ** squares[is_common] @ self.shares / shares[is_common]
            cost[is_common] = np.maximum(cost[is_common], excess)
            costs.append(shares @ cost)
        return float(np.mean(costs))

    def to_dict(self) -> Saved:
        return {
            "origin": self.origin,
            "step": self.step,
            "known": self.known,
            "shares": self.shares,
        }

    @classmethod
    def from_dict(cls, saved: Saved, channels: int) -> Self:
        known = read_numbers(saved, "known", None, min(channels, _GROUPS) + 1).astype(int)
        if len(known) > _MOST_LOOKS:
            raise damaged("known")
        origin = read_numbers(saved, "origin", channels, **FINITE)
        shares = read_numbers(saved, "shares", len(known), low=0, high=1)
        return cls(origin, read_numbers(saved, "step", channels, **POSITIVE), known, shares)

    def _distinct(self, cells: Cells) -> tuple[Array, Array, Array]:
        """Return the looks of some cells, which of them each cell has, and their counts."""
        heights = (cells.means - self.origin) / self.step
        groups = np.array_split(heights, min(len(self.step), _GROUPS), axis=1)
        roughness = np.log2((cells.deviations / self.step).mean(axis=1) + _SMOOTH) / _ROUGHNESS_STEP
        looks = np.column_stack([*(group.mean(axis=1) for group in groups), roughness])
        looks = np.nan_to_num(looks).clip(-_FARTHEST, _FARTHEST).round().astype(np.int64)
        codes = looks @ (2 * _FARTHEST + 1) ** np.arange(looks.shape[1], dtype=np.int64)
        _, first, which, counts = np.unique(codes, True, True, True)
        return looks[first], which, counts


def _squares(looks: Array, others: Array) -> Array:
    return np.asarray(cdist(looks, others, "sqeuclidean"))
