"""Forward selection of the confounds' curves and interactions."""

import numpy as np

from bids_myelin.jit import kernel, subroutine, unordered_sum

# A term is admitted if its squared t passes one of these. Those for the regions are lenient, since
# a missed term gives false findings. One that fits the target by chance absorbs real effects.
TARGET_T2 = 12.0
MEAN_REGION_T2 = 1.5
MEAN_REGION_Z = 2.3  # and the mean must be this unusual, given how the regions correlate
ONE_REGION_T2 = 10.0  # above 2 log(regions), which the largest of them reaches by chance
SAMPLED_REGIONS = 24  # whose correlations stand for all
# A term that fits one person alone would hide them from the model, and give their values away.
MOST_LEVERAGE = 0.95
# A term with less than this sum of squares left, per row, repeats the others.
SPENT = 1e-8


@kernel
def admit_terms(
    terms: np.ndarray,
    left: np.ndarray,
    sums: np.ndarray,
    n_regions: int,
    person: np.ndarray,
    leverage: np.ndarray,
    df: float,
    n_free: int,
    most: int,
) -> np.ndarray:
    """Take the first `n_free` terms, then the one with most evidence while any has enough.

    `terms` is (terms, rows), `left` (rows, responses) the regions and then the target, `sums` their
    product, and `leverage` each person's. All are after the plain columns' effects, and all are
    overwritten.
    """
    n_terms, n_rows = terms.shape
    lengths, chosen, n_chosen = np.zeros(n_terms), np.empty(most, np.int64), 0
    for term in range(n_terms):
        lengths[term] = _dot(terms[term], terms[term])
    precision, raised = np.empty(left.shape[1]), np.empty(len(leverage))
    spread = np.empty((2, n_rows))
    while n_chosen < most:
        best, strongest = -1, 1.0
        for term in range(min(n_free, n_terms) - 1, -1, -1):
            best = term if lengths[term] > SPENT * n_rows else best
        if best < 0:
            needed = _weigh_responses(left, n_regions, df - n_chosen, precision, spread)
            for term in range(n_terms):
                if lengths[term] > SPENT * n_rows:
                    found = _evidence(terms[term], sums[term], precision, spread, n_regions, needed)
                    if found > strongest:
                        best, strongest = term, found
        if best < 0:
            break
        length, lengths[best] = lengths[best], 0.0
        if _isolates_someone(terms[best], length, person, leverage, raised):
            continue
        chosen[n_chosen] = best
        n_chosen += 1
        for k in range(len(leverage)):
            leverage[k] = raised[k]
        for row in range(n_rows):
            _subtract(left[row], terms[best, row] / length, sums[best])
        for term in range(n_terms):
            if lengths[term] > 0:
                slope = _dot(terms[term], terms[best]) / length
                _subtract(terms[term], slope, terms[best])
                _subtract(sums[term], slope, sums[best])
                lengths[term] -= slope * slope * length
    return chosen[:n_chosen]


@kernel
def step_evidence(
    order: np.ndarray, root: np.ndarray, basis: np.ndarray, left: np.ndarray, squares: np.ndarray
) -> np.ndarray:
    """Give the share of the responses that a step after each row in `order` would explain.

    `left` is the responses less their fit to the orthonormal `basis`, and `squares` its sums of
    squares. Rows are weighted by `root`.
    """
    sums, shared = np.zeros(left.shape[1]), np.zeros(basis.shape[1])
    shares, weight, precision = np.zeros(len(order)), 0.0, 1 / (squares + SPENT)
    for place in range(len(order)):
        row = order[place]
        _subtract(sums, root[row], left[row])
        _subtract(shared, root[row], basis[row])
        weight += root[row] ** 2
        length = weight - _dot(shared, shared)
        if length > SPENT * len(order):
            shares[place] = _weighted_squares(sums, precision) / length
    return shares


@subroutine
def _weigh_responses(
    left: np.ndarray, n_regions: int, df: float, precision: np.ndarray, spread: np.ndarray
) -> float:
    """Give the mean squared t that the regions must reach.

    Also fill in the responses' `precision`, and each row's relative `spread` in regions and target.
    """
    n_rows, n_responses = left.shape
    for j in range(n_responses):
        precision[j] = 0.0
    for row in range(n_rows):
        for j in range(n_responses):
            precision[j] += left[row, j] ** 2
    for j in range(n_responses):
        precision[j] = df / precision[j] if precision[j] > SPENT * n_rows else 0.0
    for row in range(n_rows):
        regions = _weighted_squares(left[row, :n_regions], precision)
        target = _weighted_squares(left[row, n_regions:], precision[n_regions:])
        spread[0, row], spread[1, row] = regions / n_regions, target / (n_responses - n_regions)
    step, shared, n_pairs = 1 + n_regions // SAMPLED_REGIONS, 0.0, 0
    sampled = np.ascontiguousarray(left[:, :n_regions:step].T)
    for j in range(len(sampled)):
        for k in range(j):
            both = precision[j * step] * precision[k * step]
            shared += _dot(sampled[j], sampled[k]) ** 2 * both / df**2 - 1 / df
            n_pairs += 1
    # The mean is nearly chi-squared, and its cube root nearly normal (Wilson and Hilferty).
    variance = 2 / 9 * min(1 / n_regions + max(shared / max(n_pairs, 1), 0.0), 1.0)
    return max(MEAN_REGION_T2, (1 - variance + MEAN_REGION_Z * np.sqrt(variance)) ** 3)


@subroutine
def _evidence(
    term: np.ndarray,
    sums: np.ndarray,
    precision: np.ndarray,
    spread: np.ndarray,
    n_regions: int,
    needed: float,
) -> float:
    """Give the largest share of its threshold that a term reaches.

    A term that rests on a few rows counts for less if those rows stray, as outliers do.
    """
    length, total = _dot(term, term), _weighted_squares(sums[:n_regions], precision)
    in_regions, in_target = _weighted_squares(term, spread[0]), _weighted_squares(term, spread[1])
    largest = target = 0.0
    for j in range(n_regions):
        t2 = sums[j] * sums[j] * precision[j]
        largest = t2 if t2 > largest else largest
    for j in range(n_regions, len(sums)):
        target = max(target, sums[j] * sums[j] * precision[j])
    regions = max(total / n_regions / needed, largest / (ONE_REGION_T2 + 2 * np.log(n_regions)))
    return max(regions / max(in_regions, length), target / TARGET_T2 / max(in_target, length))


@subroutine
def _isolates_someone(
    term: np.ndarray, length: float, person: np.ndarray, leverage: np.ndarray, raised: np.ndarray
) -> bool:
    """Put each person's leverage with this term in `raised`, and say if one becomes too high."""
    for k in range(len(leverage)):
        raised[k] = leverage[k]
    for row in range(len(term)):
        raised[person[row]] += term[row] ** 2 / length
    isolates = False
    for k in range(len(leverage)):
        isolates |= raised[k] > MOST_LEVERAGE >= leverage[k]
    return isolates


@unordered_sum
def _dot(left: np.ndarray, right: np.ndarray) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@unordered_sum
def _weighted_squares(values: np.ndarray, weights: np.ndarray) -> float:
    total = 0.0
    for i in range(len(values)):
        total += values[i] * values[i] * weights[i]
    return total


@subroutine
def _subtract(values: np.ndarray, slope: float, other: np.ndarray) -> None:
    for i in range(len(values)):
        values[i] -= slope * other[i]
