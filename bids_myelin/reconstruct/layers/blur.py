"""How a scan blurs a flat boundary."""

from typing import NamedTuple

import numpy as np
from scipy import fft
from scipy.integrate import cumulative_trapezoid

# Responses are tabulated against distance times cut-off frequency, from -REACH to REACH.
REACH, STEP = 8.0, 1 / 128
_ROLL_OFF = 0.15  # scanners and interpolation both soften the edge of k-space
_RIPPLE_CYCLES = 2.5  # further from a boundary, the folds cancel its ripples


class Blur(NamedTuple):
    """The highest frequency along each axis of a scan, in cycles per mm, and the fall up to it.

    With little `taper` edges ring, as k-space is cut off; with much, the blur is Gaussian.
    """

    cutoffs: np.ndarray
    taper: float

    def across(self, normals: np.ndarray) -> np.ndarray:
        """Return the cut-off across boundaries whose normals are given along the scan's axes."""
        return 1 / np.sqrt(np.square(normals) @ self.cutoffs**-2.0)

    @property
    def width_mm(self) -> float:
        """The full width at half maximum of a sheet's image, across the most blurred axis."""
        sheet = self.responses()[:, 0]
        return float(np.sum(sheet > sheet.max() / 2) * STEP / self.cutoffs.min())

    def responses(self) -> np.ndarray:
        """Tabulate the images of a sheet, a step and a ramp, and the sheet's running moment."""
        distances = np.arange(-REACH, REACH, STEP)
        frequencies = fft.rfftfreq(len(distances), STEP)
        passed = np.clip(0.5 + (1 - frequencies) / (2 * _ROLL_OFF), 0, 1)
        sheet = fft.fftshift(fft.irfft(passed * np.exp(-self.taper * frequencies**2)))
        sheet *= np.exp(-((distances / _RIPPLE_CYCLES) ** 4))
        sheet /= sheet.sum() * STEP
        step, moment = cumulative_trapezoid([sheet, distances * sheet], dx=STEP, initial=0)
        ramp = cumulative_trapezoid(step, dx=STEP, initial=0)
        return np.column_stack([sheet, step, ramp, moment])
