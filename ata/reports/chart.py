"""The geometry of a line chart, which the template draws as SVG. A plotting library would double a build's time."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from equating.base import Floats

LEFT, RIGHT, TOP, BOTTOM = 46, 430, 32, 226


@dataclass(frozen=True)
class Chart:
    title: str
    lines: dict[str, str]  # SVG points by name
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    marks: list[tuple[float, str]]


def line_chart(
    title: str,
    x: Floats,
    lines: Mapping[str, Floats],
    marks: Mapping[str, float],
    highest: float | None = None,
) -> Chart:
    """Lines over a shared x, with vertical marks. Values above `highest` run off the top."""
    values = np.array(list(lines.values()))
    y_ticks = _ticks(min(values.min(), 0), highest or values.max())

    def across(value: Floats | float) -> Floats:
        return np.asarray(LEFT + (value - x[0]) / (x[-1] - x[0]) * (RIGHT - LEFT))

    def up(value: Floats) -> Floats:
        share = (value - y_ticks[0]) / (y_ticks[-1] - y_ticks[0])
        return np.asarray(BOTTOM - np.minimum(share, 2) * (BOTTOM - TOP))

    def points(y: Floats) -> str:
        return " ".join(f"{a:.1f},{b:.1f}" for a, b in zip(across(x).tolist(), up(y).tolist(), strict=True))

    def labelled(places: Floats, ticks: Floats) -> list[tuple[float, str]]:
        return [
            (round(at, 1), f"{tick + 0:g}".replace("-", "−"))
            for at, tick in zip(places.tolist(), ticks.tolist(), strict=True)
        ]

    x_ticks = _ticks(x[0], x[-1], 9)
    x_ticks = x_ticks[(x_ticks >= x[0]) & (x_ticks <= x[-1])]
    return Chart(
        title,
        {name: points(y) for name, y in lines.items()},
        labelled(across(x_ticks), x_ticks),
        labelled(up(y_ticks), y_ticks),
        [(round(float(across(at)), 1), name) for name, at in marks.items()],
    )


def _ticks(low: float, high: float, most: int = 6) -> Floats:
    """Round numbers that span the range."""
    rough = max(high - low, 1e-3) / most
    step = next(step for m in (1, 2, 5, 10) if (step := m * 10 ** np.floor(np.log10(rough))) >= rough)
    first = np.floor(low / step)
    return np.asarray(np.arange(first, max(np.ceil(high / step), first + 1) + 1) * step).round(10)
