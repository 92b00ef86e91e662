import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bids_myelin.stats import shuffled
from bids_myelin.stats.linear import Spread, linear_test, residuals, weighted_base
from bids_myelin.stats.shuffled import Scales, ShuffledTest, column_blocks, lost_share

N_ROWS, N_RESPONSES = 48, 150


def prepared(Y, terms, adjust, spread):
    base, root = weighted_base(adjust, spread), np.sqrt(spread.weights)[:, None]
    left, target = residuals(Y * root, base), residuals(terms * root, base)
    blocks = (left[:, columns] for columns in column_blocks(*left.shape))
    return ShuffledTest(blocks, Y.shape[1], base, target, spread), left / root, target / root


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.integers(1, 4), st.booleans(), st.booleans(), st.booleans())
def test_it_equals_the_model_refitted_to_the_shuffled_rows(seed, n_classes, related, shared, own):
    rng = np.random.default_rng(seed)
    classes = rng.permutation(N_ROWS) % n_classes
    family = rng.integers(0, 35, N_ROWS) if related else rng.permutation(N_ROWS)
    terms = (classes[:, None] == np.arange(1, n_classes)) * 1.0
    terms = terms if n_classes > 1 else rng.normal(size=(N_ROWS, 1))
    adjust, spread = rng.normal(size=(N_ROWS, 3)), Spread(family, classes, np.ones(N_ROWS))
    Y = rng.normal(size=(N_ROWS, N_RESPONSES)) * 10.0 ** rng.integers(-20, 20, N_RESPONSES)
    slopes = own * rng.normal(size=(terms.shape[1], N_RESPONSES)) * (np.arange(N_RESPONSES) > 90)
    scales = Scales(1 + shared * rng.random(N_ROWS), terms - terms.mean(axis=0), slopes)
    test, left, target = prepared(Y, terms, adjust, spread)
    sources, size = np.argsort(rng.random((3, N_ROWS))), scales.of(np.arange(N_RESPONSES))
    for source, (root, df) in zip(sources, test.statistics(sources, scales), strict=True):
        moved = spread._replace(classes=classes[source])
        exact = linear_test(left * size[source] / size, target[source], adjust, moved)
        expected = exact.slope / exact.se if n_classes < 3 else np.sqrt(exact.f)
        tested, sizes = test.directions(source[None]), scales.shared
        expected /= np.sqrt(1 - lost_share(tested, test.base, sizes, sizes[source][None]))
        assert root == pytest.approx(expected, rel=1e-3, abs=1e-4)
        assert df == pytest.approx(exact.df_residual, rel=1e-3)


def test_many_effects_in_many_families_equal_the_refitted_model():
    rng, classes = np.random.default_rng(0), np.arange(600) % 8
    terms, Y = np.eye(8)[classes, 1:], rng.normal(size=(600, 5))
    adjust, spread = rng.normal(size=(600, 2)), Spread(np.arange(600) // 2, classes, np.ones(600))
    test, left, target = prepared(Y, terms, adjust, spread)
    source = rng.permutation(600)
    exact = linear_test(left, target[source], adjust, spread._replace(classes=classes[source]))
    root, df = next(test.statistics(source[None]))
    assert root == pytest.approx(np.sqrt(exact.f), rel=1e-3)
    assert df == pytest.approx(exact.df_residual, rel=1e-3)


def test_rescaled_shuffles_stray_as_far_as_noise_does():
    rng, classes = np.random.default_rng(0), (np.arange(N_ROWS) < 16) * 1
    sizes = 1.0 + 2 * classes
    Y = rng.normal(size=(N_ROWS, 20_000)) * sizes[:, None]
    spread = Spread(np.arange(N_ROWS), classes, np.ones(N_ROWS))
    test = prepared(Y, classes[:, None] * 1.0, Y[:, :0], spread)[0]
    scales = Scales(sizes, Y[:, :0], np.empty((0, Y.shape[1])))
    sources = np.vstack([np.arange(N_ROWS), np.argsort(rng.random((20, N_ROWS)))])
    noise, *shuffles = (np.var(root) for root, _ in test.statistics(sources, scales))
    assert np.mean(shuffles) == pytest.approx(noise, rel=0.03)


def test_blocks_and_batches_change_nothing(monkeypatch):
    rng = np.random.default_rng(0)
    Y, classes = rng.normal(size=(N_ROWS, N_RESPONSES)), np.arange(N_ROWS) % 2
    Y[:, 7] = 0
    given = (
        Y,
        classes[:, None] * 1.0,
        Y[:, :0],
        Spread(rng.permutation(N_ROWS), classes, Y[:, 7] + 1),
    )
    sources = np.argsort(rng.random((30, N_ROWS)))
    together = [found.copy() for found in prepared(*given)[0].statistics(sources)]
    monkeypatch.setattr(shuffled, "_NUMBERS_PER_BLOCK", 1)
    test, left, _ = prepared(*given)
    alone = [next(test.statistics(source[None])) for source in sources]
    np.testing.assert_allclose(alone, together, rtol=1e-5, atol=1e-6)
    assert not np.array(together)[:, 0, 7].any()
    restored = np.hstack(list(test.left())) * np.linalg.norm(left, axis=0)
    np.testing.assert_allclose(restored, left, atol=1e-6)
