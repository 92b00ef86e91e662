"""Shuffles of the target that keep everything but its tie to the parcels."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from bids_myelin.errors import DataError
from bids_myelin.stats.linear import weighted_base
from bids_myelin.study import Variable, indicator_matrix
from bids_myelin.study.design import Design, rows_by_code

SMALLEST_STRATUM = 4
N_TRIAL_SHUFFLES = 30
# Tells the shuffles' chance from the other uses of one seed.
SHUFFLES = 2
# If the order of visits explains this share of a variable's variance, it is a clock. Symptoms that
# ease with treatment seldom reach it, so their shuffles keep any drift that everyone shares.
_CLOCK_SHARE = 0.7


def shuffle_rng(seed: int, number: int) -> np.random.Generator:
    """Give the chance behind one shuffle, which is the same for every analysis of a run."""
    return np.random.default_rng([seed, SHUFFLES, number])


def is_clock(variable: Variable, design: Design) -> bool:
    """Tell whether a variable mostly says which of a person's visits a scan is."""
    columns, places = variable.contrasts(), design.visit_numbers()
    if not places.any():
        return False
    within = columns - design.own_means(columns)
    cells = rows_by_code(np.bincount(design.person)[design.person] * (places.max() + 1) + places)
    explained = sum(len(rows) * (within[rows].mean(axis=0) ** 2).sum() for rows in cells)
    return bool(explained > _CLOCK_SHARE * len(columns) * columns.var(axis=0).sum())


class Shuffler:
    """Moves labels between whole families of like shape, within site and within strata.

    A family's shape is its members' numbers of visits and the sites of those visits. With
    background variables, families are further cut into small strata of similar values, so that
    shuffled labels follow those variables as the true ones do, in a straight line or not.
    Members of a family who are alike in all this also swap with each other.
    """

    def __init__(
        self,
        design: Design,
        target: Variable,
        background: Sequence[Variable],
        adjust: np.ndarray,
        apart: np.ndarray | None = None,
        *,
        reorders_visits: bool = False,
    ):
        """`adjust` holds the columns by which a linear model allows for sites and `background`.

        Rows with different codes in `apart` never swap. With `reorders_visits`, a person's visits
        also swap with each other, and those of relatives in the same way.
        """
        self._design = design
        smallest = max(SMALLEST_STRATUM, round(design.n_families**0.5 / 2))
        cells, score = _matching(design, target, background, adjust, smallest)
        if apart is not None:
            cells = np.unique(np.column_stack([cells, apart]), axis=0, return_inverse=True)[1]
        self._cells = cells if reorders_visits else None
        self._slot = np.zeros_like(design.person)
        by_shape: dict[tuple, list[np.ndarray]] = {}
        for family in rows_by_code(design.family):
            members = [family[rows] for rows in rows_by_code(design.person[family])]
            kinds = [(tuple(cells[rows]), score[rows, 0].mean()) for rows in members]
            ranked = sorted(kinds)
            for rows, kind in zip(members, kinds, strict=True):
                self._slot[rows] = ranked.index(kind)
            in_order = family[np.lexsort((design.person[family], self._slot[family]))]
            by_shape.setdefault(tuple(kind[0] for kind in ranked), []).append(in_order)

        self.stratum = np.zeros_like(design.person)
        strata = (
            rows
            for families in by_shape.values()
            for rows in _halve(np.array(families), score, smallest)
        )
        for number, rows in enumerate(strata):
            self.stratum[rows] = number
        self._places = np.lexsort((design.person, self._slot, design.family, self.stratum))

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """Name, for each row, the row whose label it takes.

        Parameters
        ----------
        rng
            The source of chance.

        Returns
        -------
        (rows,)
            A permutation of the row numbers.
        """
        person, family, _ = self._design
        person_order = rng.permutation(person.max() + 1)[person]
        family_order = rng.permutation(family.max() + 1)[family]
        source = np.empty_like(self._places)
        source[self._places] = np.lexsort((person_order, self._slot, family_order, self.stratum))
        if self._cells is None:
            return source
        places = self._design.visit_numbers()
        visit_order = rng.random((family.max() + 1, places.max() + 1))[family, places]
        reordered = np.empty_like(source)
        reordered[np.lexsort((self._cells, person))] = np.lexsort(
            (visit_order, self._cells, person)
        )
        return source[reordered]

    def numbered(self, seed: int, numbers: Iterable[int]) -> np.ndarray:
        """Give the (shuffles, rows) of some of a run's shuffles, each as `draw` does."""
        return np.array([self.draw(shuffle_rng(seed, number)) for number in numbers])

    def movable_share(self, values: np.ndarray) -> float:
        """Estimate the share of rows in which a shuffle can change (rows,) or (rows, columns)."""
        columns, rng = values.reshape(len(values), -1), np.random.default_rng(0)
        changed = [columns[self.draw(rng)] != columns for _ in range(N_TRIAL_SHUFFLES)]
        return float(np.any(changed, axis=(0, 2)).mean())

    def refuse_if_fixed(self, target: Variable) -> None:
        """Stop if every shuffle leaves the target as it is."""
        if not self.movable_share(target.values):
            raise DataError(
                f"No shuffle can change {target.name}: the sites, confounds and covariates decide "
                "it, or no two families are alike. Leave out the variable that decides it, or use "
                "`permutations=0` to do without shuffles."
            )


def _matching(
    design: Design,
    target: Variable,
    background: Sequence[Variable],
    adjust: np.ndarray,
    smallest: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Give the cell that rows must share to swap labels, and scores that should be near."""
    numeric = [each for each in background if not each.levels]
    exact = [each.values for each in background if each.levels]
    cells = np.unique(np.column_stack([design.site, *exact]), axis=0, return_inverse=True)[1]
    roomy = design.n_families >= (3 * smallest if numeric else smallest) * (cells.max() + 1)
    if len(background) <= 1 or (len(numeric) <= 1 and roomy):
        score = numeric[0].values if numeric else np.zeros(len(cells))
        return cells, score[:, None]
    # Too many variables to match on each. People with the same expected target are
    # exchangeable all the same (Rosenbaum 1984), so match on that.
    observed = indicator_matrix([target], len(cells))
    basis = weighted_base(adjust, None)
    # Rounding lets equal rows tie, whatever order the sums were made in.
    return design.site, (basis @ (basis.T @ observed) / observed.std()).round(9)


def _halve(families: np.ndarray, score: np.ndarray, smallest: int) -> Iterator[np.ndarray]:
    """Cut (families, rows) in two along the widest score, again and again, keeping ties whole."""
    points = score[families].reshape(len(families), -1)
    for column in np.argsort(-points.var(axis=0), kind="stable"):
        order = np.argsort(points[:, column], kind="stable")
        cuts = np.flatnonzero(np.diff(points[order, column])) + 1
        cuts = cuts[(cuts >= smallest) & (cuts <= len(order) - smallest)]
        if cuts.size:
            cut = cuts[np.abs(cuts - len(order) / 2).argmin()]
            yield from _halve(families[order[:cut]], score, smallest)
            yield from _halve(families[order[cut:]], score, smallest)
            return
    yield families
