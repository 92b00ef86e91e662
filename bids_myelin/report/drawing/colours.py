"""Colours that colour-blind readers can tell apart, usable without importing matplotlib."""

from functools import cache
from typing import NamedTuple, Self

import numpy as np

# Okabe and Ito's palette.
BLUE, VERMILION, GREEN, ORANGE = "#0072b2", "#d55e00", "#009e73", "#e69f00"
CATEGORIES = (BLUE, VERMILION, GREEN, ORANGE, "#cc79a7", "#56b4e9", "#000000")
GREY, LIGHT_GREY, INK = "#767676", "#c4c4c4", "#1b1f24"
NO_VALUE = "#8c8c8c"

Ramp = tuple[str, ...]
VIRIDIS: Ramp = (
    *("#440154", "#472d7b", "#3b528b", "#2c728e", "#21918c"),
    *("#28ae80", "#5ec962", "#addc30", "#fde725"),
)
BLUE_RED: Ramp = (
    *("#2166ac", "#4393c3", "#92c5de", "#d1e5f0", "#f7f7f7"),
    *("#fddbc7", "#f4a582", "#d6604d", "#b2182b"),
)
WHITE_ORANGE: Ramp = ("#f7f7f7", "#fee391", "#fec44f", "#fe9929", "#ec7014", "#cc4c02")

# A colour's code fits a byte, and the last code means that there is no value.
N_STEPS = 255


class Scale(NamedTuple):
    """A ramp of colours stretched from `low` to `high`; values beyond take the end colours."""

    low: float
    high: float
    ramp: Ramp = VIRIDIS

    @classmethod
    def covering(cls, values: np.ndarray) -> Self:
        """Span the 2nd to the 98th percentile, so that a few wild values do not flatten a map."""
        known = values[np.isfinite(values)]
        low, high = np.quantile(known, [0.02, 0.98]) if known.size else (0, 1)
        return cls(float(low), float(high if high > low else low + 1))

    @classmethod
    def about_zero(cls, values: np.ndarray) -> Self:
        """Span all values, with white at 0."""
        reach = float(np.abs(values[np.isfinite(values)]).max(initial=0)) or 1.0
        return cls(-reach, reach, BLUE_RED)

    def codes(self, values: np.ndarray) -> np.ndarray:
        """Give each value's row in `palette`."""
        steps = (values - self.low) * ((N_STEPS - 1) / (self.high - self.low))
        steps = steps.clip(0, N_STEPS - 1).round()
        return np.where(np.isnan(steps), N_STEPS, steps).astype(np.uint8)

    @property
    def palette(self) -> np.ndarray:
        """Red, green and blue for each code, of shape (256, 3)."""
        return _palette(self.ramp)

    @property
    def ticks(self) -> list[str]:
        """Labels for both ends and the middle."""
        return [f"{value:.3g}" for value in (self.low, (self.low + self.high) / 2, self.high)]


DEVIATION = Scale(-6, 6, BLUE_RED)


@cache
def _palette(ramp: Ramp) -> np.ndarray:
    *anchors, no_value = (list(bytes.fromhex(colour[1:])) for colour in (*ramp, NO_VALUE))
    places, known = np.linspace(0, 1, N_STEPS), np.linspace(0, 1, len(ramp))
    steps = np.column_stack([np.interp(places, known, each) for each in np.transpose(anchors)])
    return np.vstack([steps.round(), no_value]).astype(np.uint8)
