"""Felzenszwalb's histograms of oriented gradients."""

from __future__ import annotations

import numpy as np

from ptav_ros.compiled import compiled

CELL = 4
CHANNELS = 32  # 18 signed orientations, 9 unsigned, the cell's grey level, 4 energies
GREY_CHANNEL = 27

_f = np.float32
# The slopes that separate the first quadrant's bins, which are centred on 0°, 20°, ... 80°.
_EDGES = tuple(_f(np.tan(np.pi * (k + 0.5) / 9)) for k in range(4))


@compiled
def _gradients(image: np.ndarray, magnitudes: np.ndarray, bins: np.ndarray) -> None:
    """Each pixel's gradient in its strongest colour channel. The edge rows and columns are left to the caller."""
    height, width = magnitudes.shape
    flat = image.reshape(-1)
    planes = np.empty((3, height * width), np.float32)
    blue, green, red = planes[0], planes[1], planes[2]
    for i in range(height * width):
        blue[i], green[i], red[i] = flat[3 * i], flat[3 * i + 1], flat[3 * i + 2]
    count = (height - 2) * width
    gx = np.zeros(count, np.float32)
    gy = np.zeros(count, np.float32)
    best = np.zeros(count, np.float32)
    for channel in range(3):
        plane = planes[channel]
        left, right, up, down = plane[width - 1 :], plane[width + 1 :], plane, plane[2 * width :]
        for i in range(count):
            dx, dy = right[i] - left[i], down[i] - up[i]
            energy = dx * dx + dy * dy
            stronger = energy > best[i]
            gx[i] = dx if stronger else gx[i]
            gy[i] = dy if stronger else gy[i]
            best[i] = max(energy, best[i])
    magnitude = magnitudes.reshape(-1)[width:]
    orientation = bins.reshape(-1)[width:]
    for i in range(count):
        ax, ay = abs(gx[i]), abs(gy[i])
        # The bin within the first quadrant, which is then mirrored into the gradient's own.
        k = np.int32(ay > _EDGES[0] * ax) + np.int32(ay > _EDGES[1] * ax)
        k += np.int32(ay > _EDGES[2] * ax) + np.int32(ay > _EDGES[3] * ax)
        k = 9 - k if gx[i] < 0 else k
        orientation[i] = 18 - k if (gy[i] < 0) & (k > 0) else k
        magnitude[i] = np.sqrt(best[i])


@compiled
def _histograms(magnitudes: np.ndarray, bins: np.ndarray, cells: np.ndarray, line: np.ndarray) -> None:
    """Vote bilinearly into `cells`, which has a margin of one cell all round."""
    height, width = magnitudes.shape
    cells[:] = 0
    for y in range(1, height - 1):
        line[:] = 0
        magnitude = magnitudes[y]
        orientation = bins[y]
        for x in range(np.uint64(1), np.uint64(width - 1)):
            # Unsigned indices spare Numba its checks for negative ones.
            shifted = x + np.uint64(2)
            at = (shifted >> np.uint64(2)) * np.uint64(18) + np.uint64(orientation[x])
            share = magnitude[x] * (_f(shifted & np.uint64(3)) * _f(0.25) + _f(0.125))
            line[at] += magnitude[x] - share
            line[at + np.uint64(18)] += share
        lower = _f((y + 2) % CELL) * _f(0.25) + _f(0.125)
        above, below = cells[(y + 2) // CELL], cells[(y + 2) // CELL + 1]
        for i in range(len(line)):
            above[i] += (_f(1) - lower) * line[i]
            below[i] += lower * line[i]


@compiled
def _normalise(cells: np.ndarray, out: np.ndarray) -> None:
    """Normalise each cell by each of the four 2 x 2 blocks that it lies in, clip, and sum over the blocks."""
    rows, columns = out.shape[:2]
    signed = cells.reshape(rows + 2, columns + 2, 18)
    energy = np.empty((rows + 2, columns + 2), np.float32)
    for r in range(rows + 2):
        for c in range(columns + 2):
            cell = signed[min(max(r, 1), rows), min(max(c, 1), columns)]
            total = _f(0)
            for k in range(9):
                total += (cell[k] + cell[k + 9]) * (cell[k] + cell[k + 9])
            energy[r, c] = total
    scale = np.empty((rows + 1, columns + 1), np.float32)
    for r in range(rows + 1):
        for c in range(columns + 1):
            block = energy[r, c] + energy[r, c + 1] + energy[r + 1, c] + energy[r + 1, c + 1]
            scale[r, c] = _f(1) / np.sqrt(block + _f(100))
    clip = _f(0.2)
    for r in range(rows):
        for c in range(columns):
            cell = signed[r + 1, c + 1]
            feature = out[r, c]
            n0, n1, n2, n3 = scale[r, c], scale[r, c + 1], scale[r + 1, c], scale[r + 1, c + 1]
            e0 = e1 = e2 = e3 = _f(0)
            for k in range(18):
                v = cell[k]
                v0, v1, v2, v3 = min(v * n0, clip), min(v * n1, clip), min(v * n2, clip), min(v * n3, clip)
                feature[k] = _f(0.5) * (v0 + v1 + v2 + v3)
                e0, e1, e2, e3 = e0 + v0, e1 + v1, e2 + v2, e3 + v3
            for k in range(9):
                v = cell[k] + cell[k + 9]
                feature[18 + k] = _f(0.5) * (
                    min(v * n0, clip) + min(v * n1, clip) + min(v * n2, clip) + min(v * n3, clip)
                )
            # The gradient energy under each block; 0.2357 is 1 / √18.
            feature[28], feature[29] = _f(0.2357) * e0, _f(0.2357) * e1
            feature[30], feature[31] = _f(0.2357) * e2, _f(0.2357) * e3


@compiled
def _cell_colours(image: np.ndarray) -> np.ndarray:
    """Each cell's mean blue, green and red, from -0.5 to 0.5."""
    rows, columns = image.shape[0] // CELL, image.shape[1] // CELL
    lines = image.reshape(image.shape[0], -1)
    out = np.empty((rows, columns, 3), np.float32)
    total = np.empty(lines.shape[1], np.float32)
    for r in range(rows):
        a, b, c, d = lines[CELL * r], lines[CELL * r + 1], lines[CELL * r + 2], lines[CELL * r + 3]
        for i in range(len(total)):
            total[i] = _f(a[i]) + _f(b[i]) + _f(c[i]) + _f(d[i])
        for column in range(columns):
            part = total[12 * column :]
            for k in range(3):
                out[r, column, k] = (part[k] + part[k + 3] + part[k + 6] + part[k + 9]) * _f(1 / 4080) - _f(0.5)
    return out


@compiled
def fhog_stack(images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Features and mean colours by cell, of count x height x width x 3 BGR images whose sides are multiples of CELL."""
    count, height, width = images.shape[:3]
    rows, columns = height // CELL, width // CELL
    out = np.empty((count, rows, columns, CHANNELS), np.float32)
    magnitudes = np.empty((count * height, width), np.float32)
    bins = np.empty((count * height, width), np.uint8)
    _gradients(images, magnitudes, bins)
    cells = np.empty((rows + 2, (columns + 2) * 18), np.float32)
    line = np.empty((columns + 2) * 18, np.float32)
    colours = _cell_colours(images.reshape(count * height, width, 3)).reshape(count, rows, columns, 3)
    for n in range(count):
        _histograms(magnitudes[n * height : (n + 1) * height], bins[n * height : (n + 1) * height], cells, line)
        _normalise(cells, out[n])
        for r in range(rows):
            for c in range(columns):
                blue, green, red = colours[n, r, c, 0], colours[n, r, c, 1], colours[n, r, c, 2]
                out[n, r, c, GREY_CHANNEL] = _f(0.114) * blue + _f(0.587) * green + _f(0.299) * red
    return out, colours


def fhog(image: np.ndarray) -> np.ndarray:
    """Features of one image, as rows x columns x CHANNELS."""
    return fhog_stack(image[None])[0][0]
