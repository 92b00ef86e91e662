"""Small scenes in which fat passes for white matter, and a ventricle for a sulcus."""

import numpy as np
import pytest

from bids_myelin.reconstruct.volume.image import Volume
from bids_myelin.reconstruct.volume.template import FILLED, icbm, near_horn, zones
from bids_myelin.reconstruct.white.lookalikes import foreign, horn, sulci, ventricles

NOWHERE = np.zeros((30, 30, 40), bool)
BLADE, MARROW = np.s_[14:16, 5:25, 10:24], np.s_[3:27, 3:27, 27:31]
POOL = np.s_[10:20, 5:25, 4:14]


def under_the_skull(t2w_beyond):
    """A thin, dim gyrus whose crown a bright strand joins to marrow as bright as white matter."""
    t1w, t2w = np.full(NOWHERE.shape, 0.72), np.full(NOWHERE.shape, 1.4)
    t1w[..., :10], t1w[BLADE], t1w[14, 14, 24:27], t1w[MARROW] = 1, 0.9, 0.88, 1.05
    t1w[..., 31:], t2w[..., 31:] = 0.1, t2w_beyond
    evidence = 2 * (t1w - 0.72) / 0.28 - 1
    return evidence, Volume(t1w, np.eye(4)), Volume(t2w, np.eye(4))


@pytest.mark.parametrize(("t2w_beyond", "at_base"), [(0.1, NOWHERE), (3, ~NOWHERE)])
def test_marrow_is_parted_from_the_gyrus_that_it_touches(t2w_beyond, at_base):
    found = foreign(*under_the_skull(t2w_beyond), NOWHERE, at_base)
    assert found[MARROW].all()
    assert not found[..., :24].any()


def test_fluid_near_white_matter_is_no_sign_of_fat_where_cortex_can_be_thin():
    assert not foreign(*under_the_skull(t2w_beyond=3), NOWHERE, NOWHERE).any()


def test_a_pool_behind_a_gap_is_no_sulcus_but_a_narrow_sulcus_is():
    dark = NOWHERE.copy()
    sulcus, gap, pool = np.s_[13:16, :, 12:30], np.s_[14:16, 14:16, 11], np.s_[10:20, 10:20, 4:11]
    dark[..., 30:] = dark[sulcus] = dark[gap] = dark[pool] = True
    found = sulci(dark)
    assert found[13:16, 1:-1, 12:30].all()
    assert not found[..., :10].any()


def test_a_ventricle_is_followed_but_fluid_across_the_cortex_is_not():
    wet, is_deep = NOWHERE.copy(), NOWHERE.copy()
    wet[10:12, 10:12, 5:20] = wet[15:17, :, :] = is_deep[8:14, 8:14, :10] = True
    found = ventricles(wet, is_deep)
    assert found[10:12, 10:12, 5:20].all()
    assert not found[13:].any()


def beside_the_calcarine(wall):
    """A sulcus with two banks, behind whose floor a pool lies. It ends inside the horn's room."""
    t1w, room = np.ones(NOWHERE.shape), NOWHERE.copy()
    t1w[..., 34:] = t1w[11:18, 3:27, 15:34] = 0.75
    t1w[..., 37:] = t1w[14, 6:24, 18:37] = 0.35
    t1w[11:18, 3:27, 14], t1w[POOL] = wall, 0.3
    room[..., :30] = True
    wet = t1w < 0.5
    return wet, (t1w - 0.75) / 0.25 * ~wet, t1w, NOWHERE, room


@pytest.mark.parametrize("wall", [1, 0.8], ids=["white", "as dim as cortex"])
def test_the_whole_horn_is_found_and_ends_at_its_wall(wall):
    found = horn(*beside_the_calcarine(wall))
    assert found[POOL].all()
    assert not found[..., 15:].any()


def test_a_sulcus_alone_is_no_horn():
    wet, whiteness, *others = beside_the_calcarine(wall=1)
    wet[POOL], whiteness[POOL] = False, 1
    assert not horn(wet, whiteness, *others).any()


@pytest.mark.parametrize(("side", "sign"), [("L", -1), ("R", 1)])
def test_the_templates_claustrum_is_filled_and_its_horn_is_searched(side, sign):
    claustrum, insula, horn = np.array([[35, -8, -4], [41, -8, -4], [24, -70, 6]]) * (sign, 1, 1.0)
    assert zones(side).at(claustrum[None], order=0) == FILLED
    assert zones(side).at(insula[None], order=0) != FILLED
    assert icbm("t1").at(horn[None]) < 0.6
    assert near_horn(np.array([horn, horn * (-1, 1, 1), insula]), side).tolist() == [1, 0, 0]
