"""The questions about each target, put to every vertex, as independent pieces of shuffling."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from bids_myelin.results import tables
from bids_myelin.stats.effects.analysis import Piece, Question, TargetEffects
from bids_myelin.stats.effects.tables import Shuffled, tabulate
from bids_myelin.stats.maps.vertices import VertexModel, Vertices
from bids_myelin.stats.significance import fdr
from bids_myelin.study.arrays import Arrays

KINDS = (tables.GroupDifferences, tables.Pairs, tables.Bends, tables.Interactions)
# A shuffle's TFCE takes as long as the tests of this many scans, and a piece about a second.
_SCANS_PER_TFCE, _PIECE_SIZE = 200, 100_000
_FEWEST_PER_PIECE = 25  # which share one pass through the maps


class VertexPiece(Piece):
    """A range of one question's shuffles at the vertices."""

    @property
    def key(self) -> str:
        return f"vertices-{super().key}"


class VertexTable(NamedTuple):
    """One question's answer."""

    table: tables.Effects  # a row for each tested vertex, whose `name` is its number
    n_unequal_spread: int


class VertexEffects:
    """Asks of the vertices those `KINDS` of question that `targets` ask of the parcels.

    `run` every one of `pieces`, anywhere and in any order, and give the arrays to `tables`.

    Parameters
    ----------
    targets
        The analysis of each target's parcels, whose models and shuffles are used.
    vertices
        With a row for each scan of the whole study.
    """

    def __init__(self, targets: Sequence[TargetEffects], vertices: Vertices):
        self._targets, self._vertices = targets, vertices
        self._last: tuple[tuple[int, int], VertexModel] | None = None
        n = targets[0].method.permutations
        step = max(_PIECE_SIZE // (len(vertices.values) + _SCANS_PER_TFCE), _FEWEST_PER_PIECE)
        self.pieces = [
            VertexPiece(target, place, start, min(start + step, n))
            for target in range(len(targets))
            for place, question in self._questions(target).items()
            for start in range(0, n if question.spreads else 0, step)
        ]

    def run(self, piece: VertexPiece) -> Arrays:
        """Give what `VertexModel.shuffle` keeps of one piece's shuffles."""
        model, seed = self.model(piece.target, piece.question), self._targets[0].method.seed
        return model.shuffle(model.regions.shuffler.numbered(seed, range(piece.start, piece.stop)))

    def tables(self, target: int, done: Mapping[str, Arrays]) -> Iterator[VertexTable]:
        """Add one target's pieces up.

        Parameters
        ----------
        target
            Its place among the targets.
        done
            What `run` gave for every piece, under the piece's `key`.

        Yields
        ------
        VertexTable
            For each question, the target's own first. Those of one kind, such as the pairs of
            classes, are one family of tests.
        """
        questions = self._questions(target)
        n_corrected = self._targets[target].main.study.n_corrected
        for kind in dict.fromkeys(question.kind for question in questions.values()):
            places = [place for place, question in questions.items() if question.kind is kind]
            nulls = {place: self._null(target, place, done) for place in places}
            shuffled = list(filter(None, nulls.values()))
            largest = {
                name: np.max([null[name] for null in shuffled], axis=0)
                for name in (("z", "tfce") if shuffled else ())
            }
            found = [
                _tabulate(kind, self.model(target, place), null and null | largest)
                for place, null in nulls.items()
            ]
            ends = np.cumsum([each.table.n_rows for each in found])[:-1]
            by_fdr = np.split(fdr(np.hstack([each.table.p for each in found])), ends)
            for each, p_fdr in zip(found, by_fdr, strict=True):
                each.table.p_fdr = p_fdr
                for name in ("p_fdr", "p_fwer"):
                    each.table[name] = np.minimum(each.table[name] * n_corrected, 1)
                yield each

    def _questions(self, target: int) -> dict[int, Question]:
        questions = enumerate(self._targets[target].questions)
        return {place: each for place, each in questions if each.kind in KINDS}

    def _null(self, target: int, place: int, done: Mapping[str, Arrays]) -> Arrays:
        parts = [done[piece.key] for piece in self.pieces if piece[:2] == (target, place)]
        return (
            {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
            if parts
            else {}
        )

    def model(self, target: int, place: int) -> VertexModel:
        """Give one question's model. Only the last is kept, since each is as large as the maps."""
        if not ((last := self._last) and last[0] == (target, place)):
            effects = self._targets[target]
            hypothesis = effects.questions[place].hypothesis
            model = VertexModel(hypothesis.model, self._vertices, effects.rows[hypothesis.rows])
            last = self._last = (target, place), model
        return last[1]


def _tabulate(kind: type[tables.Effects], model: VertexModel, null: Arrays) -> VertexTable:
    blocks = [tabulate(kind, [Shuffled(block)]) for block in model.blocks() if block.parcels.size]
    table = kind.stack(blocks)
    table = table.take(np.isfinite(table.p))
    table.pop("detectable", None)  # it would rest on the number of tests in one block
    z, tfce, p_shuffled, p_fwer, _ = (values[table.name] for values in model.test(null))
    # As for parcels, since skew can make small p values commoner than they should be.
    test = {"p": np.fmax(table.p, p_shuffled), "p_fwer": p_fwer, "z": z, "tfce": tfce}
    return VertexTable(table | test, len(np.intersect1d(model.scales.unequal, table.name)))
