"""Fast DSST (Danelljan et al., 2017): a wider window, paid for with fewer channels and fewer scales."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ptav_ros.box import Box
from ptav_ros.frame import Frame
from ptav_ros.trackers.classic.dsst import RATE, RIDGE, Dsst, DsstState
from ptav_ros.trackers.correlation import LinearFilter, blend, cross_spectrum, spectrum
from ptav_ros.trackers.fhog import CHANNELS

COMPONENTS = 18


@dataclass(frozen=True, eq=False)
class FdsstState(DsstState):
    appearance: np.ndarray  # the running mean of all the channels
    projection: np.ndarray


def principal_axes(appearance: np.ndarray) -> np.ndarray:
    """channels x COMPONENTS, by uncentred PCA."""
    cells = appearance.reshape(-1, CHANNELS)
    return np.ascontiguousarray(np.linalg.eigh(cells.T @ cells)[1][:, -COMPONENTS:])


class Fdsst(Dsst):
    padding = 3.0
    cells = 24**2
    channels = CHANNELS
    scale_samples = 17
    doubtful_peak = 0.12

    def start(self, frame: Frame, box: Box) -> DsstState:
        plain = super().start(frame, box)
        appearance = self._features(frame, box, plain.grid)
        projection = principal_axes(appearance)
        translation = LinearFilter.fit(plain.filter.label, spectrum(appearance @ projection))
        return FdsstState(box, 1.0, plain.grid, translation, plain.scale_filter, appearance, projection)

    def _respond(self, state: DsstState, features: np.ndarray) -> np.ndarray:
        assert isinstance(state, FdsstState)
        return state.filter.respond(spectrum(features @ state.projection), RIDGE)

    def learn(self, state: DsstState, frame: Frame) -> DsstState:
        assert isinstance(state, FdsstState)
        features = self._features(frame, state.box, state.grid)
        appearance = blend(state.appearance, features, RATE)
        projection = principal_axes(appearance)
        sample = spectrum(features @ projection)
        energy = blend(state.filter.energy, cross_spectrum(sample, sample), RATE)
        translation = LinearFilter(state.filter.label, spectrum(appearance @ projection), energy)
        scale_filter = state.scale_filter.learn(frame, state.box)
        return replace(
            state, filter=translation, scale_filter=scale_filter, appearance=appearance, projection=projection
        )
