"""Watershed basins, and sums over each basin and each seam between two. Arrays are ZYX."""

from typing import NamedTuple

import numpy as np

from ...utils.jit import compiled
from ...utils.types import Array

# The columns of a piece. All are sums, so pieces join by adding, but for the last, a maximum.
PIXELS, Z, Y, X, ZZ, YY, XX, ZY, ZX, YX = range(10)
LIKENESS, LIKENESS_SQUARED, RIM, CUT_OFF, PEAK = range(10, 15)
# The columns of a seam, likewise. Its sums are weighted by the areas of its pixels' faces.
AREA, SEAM_LIKENESS, SADDLE = range(3)


class Graph(NamedTuple):
    pieces: Array  # a row for each label; that of 0 is empty
    ends: Array  # (seam, 2) labels
    seams: Array


@compiled
def find_basins(relief: Array, clumps: Array) -> tuple[Array, int]:
    """Label the pixels by the peak that they climb to without leaving their value in ``clumps``."""
    depth, height, width = relief.shape
    heights, members = relief.ravel(), clumps.ravel()
    basins, count = np.zeros(relief.size, np.int32), 0
    tops, steps = np.empty(width, np.float32), np.empty(width, np.int32)
    offsets = (-1, -width, -height * width, 1, width, height * width)
    for row in range(depth * height):
        start, z, y = row * width, row // height, row % height
        for x in range(width):
            tops[x], steps[x] = relief[z, y, x], 0
        has_room = (True, y > 0, z > 0, True, y + 1 < height, z + 1 < depth)
        for way in range(6):  # a row at a time, which vectorises; of equals, the last pixel wins
            first, offset = int(way == 0), offsets[way]
            size = (width - (way % 3 == 0)) * has_room[way]
            top, step, member = tops[first:], steps[first:], members[start + first :]
            near, kin = heights[start + first + offset :], members[start + first + offset :]
            for x in range(size):
                is_higher = (near[x] > top[x]) | ((near[x] == top[x]) & (offset > 0))
                climbs = is_higher & (kin[x] == member[x])
                top[x], step[x] = near[x] if climbs else top[x], offset if climbs else step[x]
        for x in range(width):
            if clumps[z, y, x]:
                uphill, count = start + x + steps[x], count + (steps[x] == 0)
                known = basins[uphill] if steps[x] else count
                basins[start + x] = -uphill if steps[x] > 0 else known  # until its peak is known
    for at in range(len(basins) - 1, -1, -1):
        label = basins[at]
        while label < 0:
            label = basins[at] = basins[-label]
    return basins.reshape(relief.shape), count


def build_graph(
    basins: Array,
    count: int,
    clumps: Array,
    distances: Array,
    likeness: Array,
    spacing: Array,
) -> Graph:
    pieces, faces = np.zeros((count + 1, PEAK + 1)), spacing.prod() / spacing
    _add_pixels(pieces, basins, distances, likeness)
    differs = np.zeros((3, *basins.shape), bool)  # from the next pixel along each axis
    for axis in range(0 if len(basins) > 1 else 1, 3):
        layers = np.moveaxis(basins, axis, 0)
        np.not_equal(layers[:-1], layers[1:], out=np.moveaxis(differs[axis], axis, 0)[:-1])
        pieces[:, CUT_OFF] += faces[axis] * np.bincount(layers[[0, -1]].ravel(), None, count + 1)
    flat = (values.ravel() for values in (basins, clumps, distances, likeness))
    strides = np.array([basins[0].size, basins.shape[2], 1])
    ends, seams = _add_faces(pieces, np.flatnonzero(differs), strides, faces, *flat)
    pieces[0] = 0
    return Graph(pieces, ends, seams)


@compiled
def _add_pixels(pieces: Array, basins: Array, distances: Array, likeness: Array) -> None:
    depth, height, width = basins.shape
    for z in range(depth):
        for y in range(height):
            x = 0
            while x < width:  # a run of one basin at a time
                label, first = basins[z, y, x], x
                if not label:
                    x += 1
                    continue
                total, squares, peak = 0.0, 0.0, pieces[label, PEAK]
                while x < width and basins[z, y, x] == label:
                    total, squares = total + likeness[z, y, x], squares + likeness[z, y, x] ** 2
                    peak, x = max(peak, distances[z, y, x]), x + 1
                n, middle = float(x - first), (first + x - 1) / 2
                moments = (
                    *(n, n * z, n * y, n * middle),
                    *(n * z * z, n * y * y, n * (middle**2 + (n * n - 1) / 12)),
                    *(n * z * y, n * z * middle, n * y * middle),
                    *(total, squares),
                )
                for column in range(LIKENESS_SQUARED + 1):
                    pieces[label, column] += moments[column]
                pieces[label, PEAK] = peak


@compiled
def _add_faces(
    pieces: Array,
    places: Array,
    strides: Array,
    faces: Array,
    basins: Array,
    clumps: Array,
    distances: Array,
    likeness: Array,
) -> tuple[Array, Array]:
    """Add to the pieces' rims, and return the seams. ``places`` index an (axis, pixel) array."""
    # Each seam is listed under its lower label, and links to the one listed before it.
    newest, earlier = np.full(len(pieces), -1), np.empty(len(places), np.int64)
    ends, seams = np.empty((len(places), 2), np.int64), np.empty((len(places), SADDLE + 1))
    count, axis = 0, 0
    for place in places:
        while place >= (axis + 1) * len(basins):
            axis += 1
        here, face = place - axis * len(basins), faces[axis]
        there = here + strides[axis]
        if clumps[here] != clumps[there]:
            pieces[basins[here], RIM] += face
            pieces[basins[there], RIM] += face
            continue
        label, other = min(basins[here], basins[there]), max(basins[here], basins[there])
        seam = newest[label]
        while seam >= 0 and ends[seam, 1] != other:
            seam = earlier[seam]
        if seam < 0:
            seam, count = count, count + 1
            ends[seam, 0], ends[seam, 1], earlier[seam] = label, other, newest[label]
            newest[label], seams[seam] = seam, 0
        seams[seam, AREA] += face
        seams[seam, SEAM_LIKENESS] += face * (likeness[here] + likeness[there]) / 2
        seams[seam, SADDLE] = max(seams[seam, SADDLE], (distances[here] + distances[there]) / 2)
    return ends[:count].copy(), seams[:count].copy()


@compiled
def misfit(piece: Array, dimensions: int) -> float:
    """Return 0 for an ellipse, 0.05 for a square, 0.11 for two discs and 0.19 for a triangle.

    It is the log of how much larger the ellipse or ellipsoid with the same moments is.
    """
    n = piece[PIXELS]
    z, y, x = piece[Z] / n, piece[Y] / n, piece[X] / n
    yy, xx = piece[YY] / n - y * y + 1 / 12, piece[XX] / n - x * x + 1 / 12
    yx = piece[YX] / n - y * x
    determinant, scale = yy * xx - yx**2, 4 * np.pi
    if dimensions == 3:
        zz, zy, zx = piece[ZZ] / n - z * z + 1 / 12, piece[ZY] / n - z * y, piece[ZX] / n - z * x
        determinant = zz * determinant - xx * zy**2 - yy * zx**2 + 2 * zy * zx * yx
        scale = 4 / 3 * np.pi * 5**1.5
    return float(max(np.log(scale * np.sqrt(max(determinant, 1e-9)) / n), 0) / (dimensions - 1))


@compiled
def misfits(pieces: Array, dimensions: int) -> Array:
    return np.array([misfit(piece, dimensions) if piece[PIXELS] else 0.0 for piece in pieces])
