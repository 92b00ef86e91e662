"""The layer model against profiles that are painted on a fine grid and blurred by convolution."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from bids_myelin.jit import kernel
from bids_myelin.jit.lanes import WIDTH, store
from bids_myelin.reconstruct.layers.blur import Blur
from bids_myelin.reconstruct.layers.equations import solve
from bids_myelin.reconstruct.layers.model import DEPTHS_MM, GREY, INNER, THICKNESS, improve
from bids_myelin.reconstruct.layers.profiles import Profiles

FINE_MM = np.arange(-12, 14, 0.01)
T1W, T2W = (1, 0.72, 0.04, 0.3, 0.7), (1, 1.4, -0.07, 3.2, 1.4)
SPREADS = np.array([1, 1, 1, 1, *(0.05, 0.5, 0.001, 0.01, 0.3), *(0.1, 1, 0.001, 0.05, 1)], "f4")


def gaussian(sigma_mm, cutoff=1.0):
    return Blur(np.full(3, cutoff), 2 * (np.pi * sigma_mm * cutoff) ** 2)


def painted(depths, lengths, brightness):
    (inner, thickness, gap, blade), (white, grey, slope, fluid, beyond) = lengths, brightness
    cortex = grey + slope * (1 - 2 * (depths - inner) / thickness)
    ends = (inner - blade, inner, inner + thickness, inner + thickness + gap)
    return np.select([depths < end for end in ends], [grey + slope, white, cortex, fluid], beyond)


def fitted(values, blur, curvature=0.0):
    profiles = Profiles(
        np.array([values], np.float32), np.ones((1, 2)), np.eye(3)[None, :2], np.array([curvature])
    )
    evidence = profiles.evidence((blur, blur), np.array([0.002, 0.005]), *np.array([[-4], [7]]))
    expected = np.array([[0, 2.5, 1, 3, *T1W, *T2W]], np.float32)
    found = expected.copy()
    # Cautious steps first, since at this noise most samples begin as outliers.
    improve(found, evidence._replace(noise=20 * evidence.noise), expected, SPREADS, 30)
    improve(found, evidence, expected, SPREADS, 30)
    return found[0]


@given(
    inner=st.floats(-0.4, 0.4),
    thickness=st.floats(1.7, 3.3),
    gap=st.floats(0.4, 1.5),
    myelin=st.floats(-0.05, 0.12),
)
def test_the_cortex_comes_back_whatever_its_thickness_and_neighbours(inner, thickness, gap, myelin):
    scans = np.array([T1W, T2W])
    scans[:, 1] += myelin, -2 * myelin
    sharp = [painted(FINE_MM, (inner, thickness, gap, 2.5), scan) for scan in scans]
    values = [np.interp(DEPTHS_MM, FINE_MM, ndimage.gaussian_filter1d(a, 60)) for a in sharp]
    found = fitted(values, gaussian(0.6))
    assert found[GREY] == pytest.approx(scans[:, 1], rel=0.01)
    assert found[[INNER, THICKNESS]] == pytest.approx([inner, thickness], abs=0.06)


def test_a_vertexs_fit_does_not_depend_on_those_that_share_its_block(rng):
    n, usual = 37, np.array([0, 2.5, 1, 3, *T1W, *T2W], np.float32)
    values = [painted(DEPTHS_MM, usual[:4], scan) for scan in (T1W, T2W)]
    values = rng.normal(values, 0.03, (n, 2, len(DEPTHS_MM))).astype(np.float32)
    profiles = Profiles(values, np.ones((n, 2)), np.ones((n, 2, 3)), rng.normal(0, 0.2, n))
    span = rng.uniform(-3, -1, n), rng.uniform(3, 6, n)
    evidence = profiles.evidence((gaussian(0.6),) * 2, np.array([0.03, 0.03]), *span)

    def fit(rows):
        found = np.tile(usual, (len(rows), 1))
        some = evidence._replace(profiles=evidence.profiles[rows], settings=evidence.settings[rows])
        scores = improve(found, some, found.copy(), SPREADS, 3)
        return np.column_stack([found, *scores])

    assert np.array_equal(fit(np.arange(n)), np.vstack([fit([row]) for row in range(n)]))


@kernel
def solved(matrix, vector, floors):
    determinants = np.empty((1, WIDTH), np.float32)
    store(determinants, 0, solve(matrix, vector, floors))
    return determinants[0]


def test_solutions_and_determinants_are_numpys(rng):
    scales = np.geomspace(0.01, 300, 6)
    designs, right = rng.normal(size=(WIDTH, 30, 6)) * scales, rng.normal(size=(WIDTH, 6)) * scales
    normal = designs.mT @ designs
    matrix, vector = (np.array(a.reshape(WIDTH, -1).T, "f4", order="C") for a in (normal, right))
    determinants = solved(matrix, vector, np.zeros(6))
    assert pytest.approx(np.linalg.solve(normal, right[..., None])[..., 0], rel=1e-3) == vector.T
    assert determinants == pytest.approx(np.linalg.slogdet(normal)[1], abs=0.005)


def test_a_crown_is_not_taken_to_be_smaller_than_it_is():
    """A ball of radius 4 mm, blurred in three dimensions."""
    axis = np.arange(-13, 13.01, 0.2)
    heights = np.sqrt(sum(a * a for a in np.ix_(axis, axis, axis))) - 4
    balls = [ndimage.gaussian_filter(painted(heights, (0, 2.5, 1, 9), s), 3) for s in (T1W, T2W)]
    values = [np.interp(DEPTHS_MM + 4, axis, ball[65, 65]) for ball in balls]
    curved, flat = (fitted(values, gaussian(0.6), curvature)[INNER] for curvature in (0.25, 0))
    assert abs(curved) < 0.03 < abs(flat)


@pytest.mark.parametrize(
    ("blur", "width_mm"),
    [(gaussian(0.8), 2.355 * 0.8), (Blur(np.array([0.5, 0.4, 0.5]), 0), 1.207 * 1.25)],
    ids=["a Gaussian", "voxels of 1.25 mm"],
)
def test_a_blurs_width_is_the_textbooks(blur, width_mm):
    assert blur.width_mm == pytest.approx(width_mm, rel=0.02)
