"""The dynamic template pool (PTAV Eq. 4-7)."""

from __future__ import annotations

import math
import warnings
from typing import NamedTuple

import numpy as np
from scipy.cluster.vq import kmeans2

from ptav_ros.box import Box
from ptav_ros.frame import Window
from ptav_ros.trackers.fhog import fhog


class Template(NamedTuple):
    embedding: np.ndarray
    hog: np.ndarray

    @classmethod
    def of(cls, embedding: np.ndarray, window: Window, box: Box) -> Template:
        return cls(embedding, fhog(window.window(box, (32, 32)).pixels).ravel())


def weights(clusters: int) -> tuple[float, float]:
    """Eq. 5 and 6: the weight of the first template, and of each cluster."""
    if clusters == 0:
        return 1.0, 0.0
    first = math.exp(0.5) / (math.exp(0.5) + clusters * math.exp(0.5 / clusters))
    return first, (1 - first) / clusters


def cluster(templates: list[Template], count: int) -> list[list[Template]]:
    """Eq. 7: k-means on HOG, seeded with templates spread evenly in time. Empty clusters are left out."""
    points = np.stack([template.hog for template in templates])
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "One of the clusters is empty")
        _, labels = kmeans2(points, points[:: len(points) // count][:count], minit="matrix")
    return [[templates[i] for i in np.flatnonzero(labels == label)] for label in np.unique(labels)]


def combine(first: np.ndarray, clusters: list[list[Template]]) -> np.ndarray:
    """Eq. 4 is linear in the candidate, so the whole pool is one vector. Each cluster counts by its mean."""
    first_weight, cluster_weight = weights(len(clusters))
    means = (np.mean([template.embedding for template in members], axis=0) for members in clusters)
    return first_weight * first + cluster_weight * sum(means)


class TemplatePool:
    """`cluster_size` is the paper's L and `max_clusters` its N_Cmax; with no clusters the template is fixed (Eq. 3)."""

    def __init__(self, first: np.ndarray, cluster_size: int, max_clusters: int) -> None:
        self.first = self.vector = first
        self._size = cluster_size
        self._limit = cluster_size * max_clusters
        self._waiting: list[Template] = []
        self.templates: list[Template] = []

    def score(self, embeddings: np.ndarray) -> np.ndarray:
        return embeddings @ self.vector

    def add(self, template: Template) -> None:
        if not self._limit:
            return
        self._waiting.append(template)
        if len(self._waiting) == self._size:
            self.templates = (self.templates + self._waiting)[-self._limit :]
            self._waiting = []
            self.vector = combine(self.first, cluster(self.templates, len(self.templates) // self._size))
