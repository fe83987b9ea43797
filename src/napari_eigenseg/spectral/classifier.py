"""Classifying points by their kernel rows against landmarks, in one fused pass."""

from dataclasses import dataclass

import numpy as np

from ..utils.cuda import cuda_twin
from ..utils.jit import compiled
from ..utils.saved import Saved, read_numbers
from ..utils.types import Array
from .distances import BLOCK, aligned_rows, measure_three, padded
from .kernel import Width

_LOWEST_POWER = np.float32(-80)  # keeps products clear of slow subnormal numbers
# Fitted to 2**x on [0, 1], to a relative error of 1e-7.
_SERIES = np.array([1, 0.69315131, 0.24016444, 0.05579991, 0.00901703, 0.00186713], np.float32)


@dataclass(frozen=True)
class KernelClassifier:
    """A class's score is a weighted sum of the point's similarities to the landmarks.

    A point's embedding is linear in its kernel row, and so is its agreement with each cluster's
    direction. Embedding and assignment therefore fold into the one matrix ``coef``.
    """

    landmarks: Array  # (m, d)
    sigma: Width
    coef: Array  # (m, k)

    def predict(self, columns: Array) -> Array:
        """Return the class, 1..k, of each point in the (d, n) columns; 0 where it is NaN."""
        return self._evaluate(columns, self.coef, np.empty((0, 0), np.float32, like=columns))

    def decision_function(self, columns: Array) -> Array:
        """Return the (k, n) scores of each point, as a mean over its landmarks; NaN for NaN."""
        coef = np.column_stack([self.coef, np.ones(len(self.coef))])
        sums = np.empty((coef.shape[1], columns.shape[1]), np.float32, like=columns)
        winners = self._evaluate(columns, coef, sums)
        return np.where(winners > 0, sums[:-1] / sums[-1], np.float32(np.nan))

    def to_dict(self) -> Saved:
        return {"landmarks": self.landmarks, "sigma": self.sigma, "coef": self.coef}

    @classmethod
    def from_dict(cls, saved: Saved, features: int, classes: int) -> "KernelClassifier":
        landmarks = read_numbers(saved, "landmarks", None, features)
        widths = [len(landmarks)] if isinstance(saved["sigma"], list) else []
        sigma = read_numbers(saved, "sigma", *widths, low=1e-12)
        return cls(landmarks, sigma, read_numbers(saved, "coef", len(landmarks), classes))

    def _evaluate(self, columns: Array, coef: Array, sums: Array) -> Array:
        winners = np.empty(columns.shape[1], np.uint16, like=columns)
        _predict(
            np.ascontiguousarray(columns, np.float32, like=columns),
            padded(self.landmarks, 1, 3),
            np.full(len(self.landmarks), np.log(2) ** -0.5 / self.sigma, np.float32),
            padded(coef.T, 1, 3),
            sums,
            winners,
        )
        return winners


@cuda_twin(
    "raw float32 columns, raw float32 landmarks, raw float32 sharpness, raw float32 votes",
    "raw float32 sums, raw uint16 winners",
    f"""
    const int features = columns.shape()[0], voters = sharpness.size(), labels = votes.shape()[0];
    const int per_landmark = landmarks.shape()[1], per_label = votes.shape()[1];
    auto distance = [&](int landmark) {{
        float sum = 0;
        for (int f = 0; f < features; f++) {{
            const float step = columns[f * pixels + i] - landmarks[landmark * per_landmark + f];
            sum += step * step;
        }}
        return __fmul_rn(sum, sharpness[landmark]);  // not fused, so the closest cancels exactly
    }};
    const float infinity = __int_as_float(0x7f800000);
    float closest = infinity, own = 0, most = -infinity;
    for (int landmark = 0; landmark < voters; landmark++) {{
        const float away = distance(landmark);
        if (away < closest) closest = away, own = sharpness[landmark];
    }}
    int winner = 0;
    for (int first = 0; first < labels; first += 8) {{  // a fixed number can stay in registers
        float tallies[8] = {{}};
        for (int landmark = 0; landmark < voters; landmark++) {{
            const float power = fmaxf((closest - distance(landmark)) * own, {_LOWEST_POWER}f);
            const float similarity = exp2f(power);
            for (int j = 0; j < 8; j++) if (first + j < labels)
                tallies[j] += votes[(first + j) * per_label + landmark] * similarity;
        }}
        for (int j = 0; j < 8; j++) if (first + j < labels) {{
            if (sums.size()) sums[(first + j) * pixels + i] = tallies[j];
            if (tallies[j] > most) most = tallies[j], winner = first + j;
        }}
    }}
    winners[i] = closest < infinity ? winner + 1 : 0;
    """,
)
@compiled
def _predict(
    columns: Array, landmarks: Array, sharpness: Array, coef: Array, sums: Array, winners: Array
) -> None:
    # Every innermost loop runs over the points of a block, so that it vectorises. Most take three
    # rows at once, since loads and stores cost more than the arithmetic.
    distances = aligned_rows(coef.shape[1])  # which then turn into similarities
    block, scores = aligned_rows(landmarks.shape[1]), aligned_rows(len(coef))
    # Each point borrows the sharpness of its closest landmark.
    nearest, leader = aligned_rows(2), np.empty(BLOCK, np.int32)
    closest, borrowed, last = nearest[0], nearest[1], len(landmarks) - 1
    c0, c1, c2, c3, c4, c5 = _SERIES
    for start in range(0, len(winners), BLOCK):
        size = min(BLOCK, len(winners) - start)
        for feature in range(len(columns)):
            for i in range(size):
                block[feature, i] = columns[feature, np.uint64(start + i)]
        closest[:] = np.inf
        scores[:] = 0

        for m in range(0, len(distances), 3):
            measure_three(block, landmarks, m, distances, m)  # the padding has no weight
            sharp = sharpness[m], sharpness[min(m + 1, last)], sharpness[min(m + 2, last)]
            for i in range(BLOCK):
                least, its = closest[i], borrowed[i]
                for j in range(3):
                    distances[m + j, i] = away = distances[m + j, i] * sharp[j]
                    its = sharp[j] if away < least else its
                    least = away if away < least else least
                closest[i], borrowed[i] = least, its

        for m in range(0, len(distances), 3):
            for i in range(BLOCK):
                least, its = closest[i], borrowed[i]
                for j in range(3):
                    # Relative to the closest landmark, so that a far point's row cannot underflow.
                    power = (least - distances[m + j, i]) * its
                    power = power if power > _LOWEST_POWER else _LOWEST_POWER
                    whole = np.floor(power)
                    x = power - whole
                    series = c0 + x * (c1 + x * (c2 + x * (c3 + x * (c4 + x * c5))))
                    bits = np.float32(series).view(np.int32) + (np.int32(whole) << 23)
                    distances[m + j, i] = np.int32(bits).view(np.float32)
            for label in range(len(coef)):
                a, b, c = coef[label, m], coef[label, m + 1], coef[label, m + 2]
                for i in range(BLOCK):
                    partial = scores[label, i] + a * distances[m, i] + b * distances[m + 1, i]
                    scores[label, i] = partial + c * distances[m + 2, i]

        for label in range(len(sums)):
            for i in range(size):
                sums[label, np.uint64(start + i)] = scores[label, i]
        leader[:] = 1
        for label in range(1, len(coef)):
            for i in range(BLOCK):
                score, most = scores[label, i], scores[0, i]
                leader[i] = np.int32(label + 1) if score > most else leader[i]
                scores[0, i] = score if score > most else most
        for i in range(size):
            winners[np.uint64(start + i)] = leader[i] if closest[i] < np.inf else 0
