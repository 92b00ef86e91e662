"""Satterthwaite's degrees of freedom for the parts of a robust variance."""

import numpy as np

from bids_myelin.jit import kernel


@kernel
def part_moments(
    basis: np.ndarray, across: np.ndarray, starts: np.ndarray, kinds: np.ndarray, n_kinds: int
) -> np.ndarray:
    """Give what each kind of family adds to each effect's variance, were all errors alike.

    Parameters
    ----------
    basis : (designs, rows, columns), across : (designs, effects, rows)
        As `stats.linear.Sandwich` has them, with the rows family by family.
    starts : (families + 1,)
        Each family's first row.
    kinds : (designs, families)
        Counted from 0.

    Returns
    -------
    (2, designs, kinds, effects)
        The part's mean, and half its variance, for normal errors of variance 1.
    """
    (n_designs, n_effects, _), n_columns = across.shape, basis.shape[2]
    moments = np.zeros((2, n_designs, n_kinds, n_effects))
    for design in range(n_designs):
        for kind in range(n_kinds):
            families = np.nonzero(kinds[design] == kind)[0]
            # What the fit takes off each family's change to the effect.
            fitted = np.empty((len(families), n_columns))
            for effect in range(n_effects if len(families) else 0):
                fitted.fill(0)
                mean = variance = 0.0
                for place, family in enumerate(families):
                    length = 0.0
                    for row in range(starts[family], starts[family + 1]):
                        weight = across[design, effect, row]
                        length += weight * weight
                        for column in range(n_columns):
                            fitted[place, column] += weight * basis[design, row, column]
                    taken = np.dot(fitted[place], fitted[place])
                    mean += length - taken
                    variance += length * (length - 2 * taken)
                # Both products have the same sum of squares, so the smaller serves.
                is_wide = len(families) < n_columns
                products = np.dot(fitted, fitted.T) if is_wide else np.dot(fitted.T, fitted)
                moments[0, design, kind, effect] = mean
                moments[1, design, kind, effect] = variance + np.dot(
                    products.ravel(), products.ravel()
                )
    return moments
