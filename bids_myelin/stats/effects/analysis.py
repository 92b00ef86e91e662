"""Every question about one target, as independent pieces of shuffling, and its tables."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bids_myelin.errors import DataError
from bids_myelin.messages import listing
from bids_myelin.results import tables
from bids_myelin.results.columns import Table
from bids_myelin.stats.differences import RegionModel
from bids_myelin.stats.effects import hypotheses, pictures
from bids_myelin.stats.effects.hypotheses import Hypothesis
from bids_myelin.stats.effects.own_covariate import OwnCovariateModel
from bids_myelin.stats.effects.scales import PARCEL, BroadRegions
from bids_myelin.stats.effects.tables import Shuffled, tabulate
from bids_myelin.stats.parcel_qa import parcel_qa_table
from bids_myelin.stats.regressors import regress
from bids_myelin.stats.spreads import Spreads
from bids_myelin.study import Study, Variable
from bids_myelin.study.arrays import Arrays
from bids_myelin.study.design import Labels

# More classes have over 28 pairs, which nobody reads and which no correction leaves any power.
MOST_PAIRED_CLASSES = 8
N_SHOWN = 6  # the strongest rows of each table, whose people a figure shows
# Values (scans x regions x tested columns x shuffles) that are tested in about a second.
PIECE_SIZE = 200_000_000
MOST_PER_PIECE = 1000  # shuffles, since drawing one takes time too
_NOT_SHOWN = (tables.Pairs, tables.BeyondThickness)  # the main figure has their people
_BROAD = "broad"


@dataclass(frozen=True, kw_only=True)
class Method:
    """What the analysis takes beside a study. Whatever has scans has all those of the study.

    Attributes
    ----------
    permutations, seed, parcel_qa
        As for prediction, which then has the same shuffles and parcels.
    broad
        The networks and the like, if the parcels' places are known.
    by
        The variable on which the target's effect may depend.
    thickness : (scans, parcels)
        If given, the target is also tested beyond each region's own.
    """

    permutations: int
    seed: int
    parcel_qa: str = "rosner"
    broad: BroadRegions | None = None
    by: Variable | None = None
    thickness: np.ndarray | None = None


class Piece(NamedTuple):
    """A range of one question's shuffles."""

    target: int
    question: int
    start: int
    stop: int

    @property
    def key(self) -> str:
        return f"{self.target}-{self.question}-{self.start}"

    @property
    def n_models(self) -> int:
        return self.stop - self.start


class Question(NamedTuple):
    """A hypothesis, with its model at each scale, and their spreads if it is shuffled."""

    kind: type[tables.Effects]
    hypothesis: Hypothesis
    models: dict[str, RegionModel]
    spreads: dict[str, Spreads]


class TargetEffects:
    """Where the regions go with one target.

    Creating one checks the design. Then `run` every one of `pieces`, anywhere and in any order,
    and give the arrays to `finish`.

    Parameters
    ----------
    whole
        A study in which everyone has the confounds and covariates.
    number
        Which of its targets.
    method
        The shuffles, and what else is asked.

    Attributes
    ----------
    main
        The target's own model of the parcels, in the scans that have the target.
    notes
        What the user should be told.
    """

    def __init__(self, whole: Study, number: int, method: Method):
        self.method, self.rows = method, np.flatnonzero(whole.targets[number].known)
        study = whole if len(self.rows) == len(whole.X) else whole.take(self.rows)
        target, self.notes = study.targets[number], list[str]()
        self.main = RegionModel(study, target)
        if self.main.is_paired:
            self.notes.append(
                f"{target.name} mostly tells a person's visits apart, so each person is compared "
                "with themselves. Anything else that changed between visits, such as the scanner, "
                "would look like its effect."
            )
        labels = Labels.of(target)
        self.parcel_qa = parcel_qa_table(study.X, study.feature_names, method.parcel_qa, labels)
        if self.parcel_qa.excluded.all():
            raise DataError("Every feature is constant or mostly missing. Check the feature table.")
        self.broad_values = method.broad.means(study.X) if method.broad else None
        asked = (self._question(*each) for each in self._hypotheses())
        self.questions = list(filter(None, asked))
        self.pieces: list[Piece] = []
        for place, question in enumerate(self.questions):
            size = study.X.size * question.hypothesis.model.term.columns.shape[1]
            step = min(max(PIECE_SIZE // size, 1), MOST_PER_PIECE)
            self.pieces += [
                Piece(number, place, start, min(start + step, method.permutations))
                for start in range(0, method.permutations if question.spreads else 0, step)
            ]

    def run(self, piece: Piece) -> Arrays:
        """Give the evidence at each scale, (shuffles, regions), under one piece's shuffles."""
        _, hypothesis, models, spreads = self.questions[piece.question]
        sources = hypothesis.model.shuffler.numbered(
            self.method.seed, range(piece.start, piece.stop)
        )
        return {scale: spreads[scale].evidence(each, sources) for scale, each in models.items()}

    def finish(self, done: Mapping[str, Arrays]) -> list[Table]:
        """Add the pieces up.

        Parameters
        ----------
        done
            What `run` gave for every piece, under the piece's `key`.

        Returns
        -------
        list of Table
            One for each kind of question, whose parcels are one family of tests and whose broad
            regions are another, and then the numbers behind the figures.
        """
        made: list[Table] = []
        shown: list[tables.AdjustedValues] = []
        for kind in dict.fromkeys(question.kind for question in self.questions):
            places = [place for place, each in enumerate(self.questions) if each.kind is kind]
            by_scale = []
            for scale in (_BROAD, PARCEL):
                own = [place for place in places if scale in self.questions[place].models]
                if not own:
                    continue
                is_main = kind is tables.GroupDifferences
                family = [self._tested(place, scale, done) for place in own]
                as_kind = tables.Networks if is_main and scale == _BROAD else kind
                by_scale.append(tabulate(as_kind, family, self.main.study.n_corrected))
                shown += self._strongest(by_scale[-1], own, family)
            made += by_scale if kind is tables.GroupDifferences else [kind.stack(by_scale)]
        made += [*self._curves(), tables.AdjustedValues.stack(shown)]
        return made

    def _hypotheses(self) -> Iterator[tuple[type[tables.Effects], Hypothesis]]:
        main, by, target = self.main, self.method.by, self.main.target
        yield tables.GroupDifferences, Hypothesis.of(main)
        if len(target.levels) > MOST_PAIRED_CLASSES:
            self.notes.append(
                f"{target.name} has over {MOST_PAIRED_CLASSES} classes, so they are not compared "
                "in pairs. To compare some of them, choose those with --select."
            )
        elif len(target.levels) > 2:
            yield from ((tables.Pairs, each) for each in hypotheses.pairs(main))
        yield from ((tables.Bends, each) for each in hypotheses.bend(main))
        if by:
            by = by.take(self.rows)
            if len(np.unique(by.values[by.known])) < 2:
                raise DataError(f"{by.name} does not vary among these people. Leave out --by.")
            if not by.known.all():
                people = listing(dict.fromkeys(main.study.person[~by.known]))
                self.notes.append(f"Left out of the interaction for want of {by.name}: {people}.")
            yield tables.Interactions, hypotheses.interaction(main, self._without_rare(by))
        if self.method.thickness is not None:
            thickness = self.method.thickness[self.rows]
            if (lacks := np.isnan(thickness).all(axis=1)).mean() > 0.5:
                raise DataError("Most of these scans have no thickness. Add it, or do without it.")
            if lacks.any():
                people = listing(dict.fromkeys(main.study.person[lacks]))
                self.notes.append(
                    f"Left out of the test beyond thickness, for want of it: {people}."
                )
            yield tables.BeyondThickness, hypotheses.beyond(main, thickness)
        yield from ((tables.Symptoms, each) for each in hypotheses.symptoms(main))

    def _without_rare(self, by: Variable) -> Variable:
        """Blank those levels of `by` in which a class has too few people to show its spread."""
        if not (cells := hypotheses.small_cells(self.main, by)):
            return by
        few = f"Under {hypotheses.FEWEST_PER_CELL} unrelated people have {listing(cells)}"
        is_rare = np.isin(by.values, by.values[np.concatenate(list(cells.values()))])
        if not by.levels or len(np.unique(by.values[by.known & ~is_rare])) < 2:
            raise DataError(
                f"{few}: too few to test {self.main.target.name} by {by.name}. Merge classes, "
                "choose others with --select, or leave out --by."
            )
        levels = listing(dict.fromkeys(by.labels()[is_rare]))
        self.notes.append(f"{few}, so the interaction leaves out {by.name} = {levels}.")
        return replace(by, values=np.where(is_rare, np.nan, by.values))

    def _question(self, kind: type[tables.Effects], hypothesis: Hypothesis) -> Question | None:
        """Ready a hypothesis for its shuffles, unless the sample cannot test it."""
        model, what = hypothesis.model, _describe(kind, hypothesis)
        if np.isnan(model.test().p).all():
            problem = (
                f"{what} cannot be tested: too few people differ in it, or the sites, confounds "
                "and covariates decide it."
            )
            if kind in (tables.GroupDifferences, tables.Interactions):
                raise DataError(f"{problem} Adjust for less, merge classes, or add people.")
            self.notes.append(problem)
            return None
        models = {PARCEL: model}
        if self.method.broad and self.broad_values is not None:
            broad = model.on(self.broad_values[hypothesis.rows], self.method.broad.names.tolist())
            models[_BROAD] = broad
        if (own := hypothesis.own) is not None:
            owns = {PARCEL: own, _BROAD: self.method.broad.means(own) if self.method.broad else own}
            models = {scale: OwnCovariateModel(each, owns[scale]) for scale, each in models.items()}
        models = {scale: each for scale, each in models.items() if each.parcels.size}
        if not self.method.permutations:
            return Question(kind, hypothesis, models, {})
        if kind is tables.GroupDifferences:
            model.shuffler.refuse_if_fixed(model.target)
        if model.shuffler.movable_share(model.term.columns):
            spreads = {scale: Spreads.fit(each) for scale, each in models.items()}
            return Question(kind, hypothesis, models, spreads)
        self.notes.append(f"{what} has no family-wise p, since no shuffle can change it.")
        return Question(kind, hypothesis, models, {})

    def _tested(self, place: int, scale: str, done: Mapping[str, Arrays]) -> Shuffled:
        kind, hypothesis, models, spreads = self.questions[place]
        model, broad, labels = models[scale], self.method.broad, dict(hypothesis.labels)
        nulls = [done[piece.key][scale] for piece in self.pieces if piece.question == place]
        if broad and scale == _BROAD:
            labels["scale"] = broad.scales[model.parcels]
        elif kind is not tables.GroupDifferences:
            labels["scale"] = PARCEL
        kept = ~self.parcel_qa.excluded if scale == PARCEL else None
        more = _within_levels(model, *hypothesis.shown) if kind is tables.Interactions else {}
        null = spreads[scale].null(model, np.vstack(nulls)) if nulls else None
        return Shuffled(model, null, kept, labels, more)

    def _strongest(
        self, table: tables.Effects, places: list[int], family: list[Shuffled]
    ) -> Iterator[tables.AdjustedValues]:
        """Give the people behind the rows with the lowest p."""
        rows = [
            (self.questions[place].hypothesis, each.model, region)
            for place, each in zip(places, family, strict=True)
            for region, parcel in enumerate(each.model.parcels)
            if each.kept is None or each.kept[parcel]
        ]
        for row in table.strongest()[: 0 if isinstance(table, _NOT_SHOWN) else N_SHOWN]:
            hypothesis, model, region = rows[row]
            # A number goes along the axis, and else the last of the variables does.
            *others, along = sorted(hypothesis.shown, key=lambda each: not each.levels)
            values = pictures.adjusted_values(model, np.array([region]))
            if others and any(
                hypotheses.is_within(each, model.design) for each in (*others, along)
            ):
                values = pictures.own_changes(model, values)
            yield tables.AdjustedValues(
                table=table.file,
                name=table.name[row],
                sample=table.get("sample", np.full(table.n_rows, "all"))[row],
                participant_id=model.study.person,
                session_id=model.study.visit,
                variable=along.name,
                x=along.values,
                level=along.labels() if along.levels else "",
                series=_series(*others) if others else "",
                value=values[:, 0],
            )

    def _curves(self) -> Iterator[tables.Curves]:
        for question in self.questions:
            if question.kind is tables.Bends:
                table = tables.Curves.stack(map(pictures.curves, question.models.values()))
                yield table.take(~np.isin(table.name, self.parcel_qa.name[self.parcel_qa.excluded]))


def _describe(kind: type[tables.Effects], hypothesis: Hypothesis) -> str:
    model, names = hypothesis.model, " by ".join(each.name for each in hypothesis.shown)
    if kind is tables.Symptoms:
        return f"{names} ({hypothesis.labels['sample']})"
    if kind is tables.Pairs:
        return model.term.contrast
    return f"A bend in {names}" if kind is tables.Bends else names


def _series(variable: Variable) -> np.ndarray:
    """Name each scan's level, or the half of the sample in which its number lies."""
    if variable.levels:
        return variable.labels()
    median = np.median(variable.values)
    return np.where(variable.values > median, *(f"{variable.name} {s} {median:.3g}" for s in ">≤"))


def _within_levels(model: RegionModel, target: Variable, by: Variable) -> Arrays:
    """Give the target's adjusted difference, or slope, within each level of `by`."""
    if not (by.levels and target.direction):
        return {}
    Y, weights, columns = pictures.adjusted_values(model), model.design.weights(), {}
    term = target.contrasts()
    if hypotheses.is_within(target, model.design):
        term = term - model.design.own_means(term)
    for code, level in enumerate(by.levels):
        rows = by.values == code
        slope = regress(term[rows], Y[rows], weights[rows])[1]
        columns[f"difference_in_{level}"] = slope if np.ptp(term[rows]) else slope * np.nan
    return columns
