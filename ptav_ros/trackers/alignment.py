"""The small shift and zoom between two grey patches, by robust Lucas-Kanade alignment.

The template is cut into blocks. Each textured block has an equal vote, and loses it where it does not fit the motion
that the others agree on. So swinging limbs, the background and an occluder are left out with no mask.
"""

from __future__ import annotations

import math

import numpy as np

from ptav_ros.compiled import compiled

BLOCK = 4  # pixels along a block's side
NOISE_ENERGY = 4.0 * BLOCK**2  # A block with less squared gradient than this counts as blank.
_f = np.float32


@compiled
def _warp(image: np.ndarray, dx: float, dy: float, zoom: float, out: np.ndarray) -> None:
    """Sample `image` bilinearly into `out`, on a grid that is shifted from its centre and `zoom` pixels apart."""
    rows, columns = out.shape
    height, width = image.shape
    left = np.empty(columns, np.uint32)
    share = np.empty(columns, np.float32)
    for c in range(columns):
        x = min(max((c - (columns - 1) / 2) * zoom + dx + (width - 1) / 2, 0.0), width - 1.001)
        left[c] = int(x)
        share[c] = x - int(x)
    line = np.empty(width, np.float32)
    for r in range(rows):
        y = min(max((r - (rows - 1) / 2) * zoom + dy + (height - 1) / 2, 0.0), height - 1.001)
        above, below = image[int(y)], image[int(y) + 1]
        lower = _f(y - int(y))
        for c in range(width):
            line[c] = above[c] + lower * (below[c] - above[c])
        target = out[r]
        for c in range(columns):
            before, after = line[left[c]], line[left[c] + np.uint32(1)]
            target[c] = before + share[c] * (after - before)


@compiled
def _block_sums(template: np.ndarray, warped: np.ndarray, sums: np.ndarray) -> None:
    """Each block's sums of xx, xy, yy, xe, ye and ee, for the two patches' mean gradient (x, y) and difference e."""
    rows, columns = sums.shape[:2]
    width = columns * BLOCK
    lines = np.empty((6, width), np.float32)
    for r in range(rows):
        lines[:] = 0
        for y in range(r * BLOCK + 1, (r + 1) * BLOCK + 1):
            old_above, old, old_below = template[y - 1], template[y], template[y + 1]
            new_above, new, new_below = warped[y - 1], warped[y], warped[y + 1]
            for x in range(width):
                gx = _f(0.25) * (old[x + 2] - old[x] + new[x + 2] - new[x])
                gy = _f(0.25) * (old_below[x + 1] - old_above[x + 1] + new_below[x + 1] - new_above[x + 1])
                error = old[x + 1] - new[x + 1]
                lines[0, x] += gx * gx
                lines[1, x] += gx * gy
                lines[2, x] += gy * gy
                lines[3, x] += gx * error
                lines[4, x] += gy * error
                lines[5, x] += error * error
        for c in range(columns):
            for k in range(6):
                total = _f(0)
                for x in range(BLOCK):
                    total += lines[k, c * BLOCK + x]
                sums[r, c, k] = total


@compiled
def _gauss_newton_step(
    sums: np.ndarray, prior: np.ndarray, tolerance: float, damping: float
) -> tuple[float, float, float, float]:
    """The change of (dx, dy, log zoom) under Geman-McClure weights, and how well the blocks fit before it."""
    rows, columns = prior.shape
    hxx = hxy = hyy = hxz = hyz = hzz = gx = gy = gz = 0.0  # the normal equations; z is the zoom
    texture = fitted = 0.0
    for r in range(rows):
        y = (r - (rows - 1) / 2) * BLOCK
        for c in range(columns):
            x = (c - (columns - 1) / 2) * BLOCK
            xx, xy, yy = sums[r, c, 0], sums[r, c, 1], sums[r, c, 2]
            xe, ye, ee = sums[r, c, 3], sums[r, c, 4], sums[r, c, 5]
            energy = xx + yy + NOISE_ENERGY
            fit = 1 / (1 + ee / (energy * tolerance**2))  # ee / energy is about the squared misalignment in pixels.
            vote = prior[r, c] / energy
            texture += vote * (xx + yy)
            fitted += vote * (xx + yy) * fit
            weight = vote * fit * fit
            xz, yz = xx * x + xy * y, xy * x + yy * y
            hxx += weight * xx
            hxy += weight * xy
            hyy += weight * yy
            hxz += weight * xz
            hyz += weight * yz
            hzz += weight * (xz * x + yz * y)
            gx += weight * xe
            gy += weight * ye
            gz += weight * (xe * x + ye * y)
    ridge = damping * (texture + 1)
    hxx += ridge
    hyy += ridge
    hzz += ridge * rows * columns * BLOCK**2 / 4
    # Eliminate the shift, solve for the zoom, and substitute back.
    determinant = hxx * hyy - hxy * hxy
    dx, dy = (hyy * gx - hxy * gy) / determinant, (hxx * gy - hxy * gx) / determinant
    dx_by_zoom, dy_by_zoom = (hyy * hxz - hxy * hyz) / determinant, (hxx * hyz - hxy * hxz) / determinant
    dz = (gz - hxz * dx - hyz * dy) / (hzz - hxz * dx_by_zoom - hyz * dy_by_zoom)
    return dx - dz * dx_by_zoom, dy - dz * dy_by_zoom, dz, fitted / (texture + 1e-9)


@compiled
def align(
    template: np.ndarray, image: np.ndarray, prior: np.ndarray, dx: float, dy: float, tolerances: tuple[float, ...]
) -> tuple[float, float, float, float]:
    """Where `template` lies in `image`, as (dx, dy, zoom) about their centres, and how well it fits, from 0 to 1.

    `prior` weighs each block, and `template` is those blocks with a border of one pixel. The search starts from
    (dx, dy) and reaches about three pixels. It takes a step for each of `tolerances`, which is the misalignment in
    pixels at which a block is half fitted.
    """
    warped = np.empty_like(template)
    sums = np.empty((prior.shape[0], prior.shape[1], 6), np.float32)
    zoom = 1.0
    fit = 0.0
    for tolerance in tolerances:
        _warp(image, dx, dy, zoom, warped)
        _block_sums(template, warped, sums)
        step_x, step_y, step_zoom, fit = _gauss_newton_step(sums, prior, tolerance, 1e-3)
        dx += step_x * zoom
        dy += step_y * zoom
        zoom *= math.exp(step_zoom)
    return dx, dy, zoom, fit
