"""The evaluation's figures."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

from matplotlib.figure import Figure

from ptav_ros.evaluation.metrics import DISTANCES, OVERLAPS, Outcome, precision_curve, success_curve

CURVES = ("success.png", "precision.png")


def plot_curves(runs: Mapping[str, Sequence[Outcome]], folder: Path) -> None:
    """success.png and precision.png, with a line for each run."""
    for name, axis, places, curve, headline in (
        ("success", "Overlap threshold", OVERLAPS, success_curve, lambda values: values.mean()),
        ("precision", "Centre error threshold (pixels)", DISTANCES, precision_curve, lambda values: values[20]),
    ):
        figure = Figure(figsize=(6, 4.5), layout="tight")
        axes = figure.add_subplot(xlabel=axis, ylabel=name.capitalize(), xlim=(0, places[-1]), ylim=(0, 1))
        curves = {label: curve(outcomes) for label, outcomes in runs.items()}
        for label, values in sorted(curves.items(), key=lambda item: -headline(item[1])):
            axes.plot(places, values, label=f"{label} [{headline(values):.3f}]")
        axes.grid(alpha=0.3)
        axes.legend()
        figure.savefig(folder / f"{name}.png", dpi=120)


def plot_tradeoff(summaries: Mapping[str, Mapping[str, float]], path: Path) -> None:
    """Accuracy against speed, with a point for each tracker."""
    figure = Figure(figsize=(6, 4.5), layout="tight")
    axes = figure.add_subplot(xlabel="Frames a second on one thread", ylabel="AUC", xscale="log")
    for label, summary in summaries.items():
        point = 1000 / summary["ms"], summary["auc"]
        axes.scatter(*point, color="tab:green" if label.startswith("ptav") else "tab:grey")
        axes.annotate(label, point, xytext=(0, 7), textcoords="offset points", ha="center")
    axes.margins(0.15)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.grid(alpha=0.3, which="both")
    figure.savefig(path, dpi=120)
