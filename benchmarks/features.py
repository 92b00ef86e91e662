"""Time each feature of the group level, by the command line and in Python, at several sizes.

    python -m benchmarks.features [--people 100 1000] [--only WORD ...] [--keep FOLDER]

A cell gives the CPU seconds of the command, those of `load_study(...).analyze()` in a session that
is already open, and the command's peak memory. A machine's first run also compiles, so run it
twice there. The features that read maps write 0.5 MB for each person. Every analysis finds
the study's three sites, and allows for them.
"""

import argparse
import logging
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.shapes import Shape
from benchmarks.speed import Cost, run_group
from bids_myelin.api import arguments, load_study
from bids_myelin.atomic import write_json
from bids_myelin.dataset.derivatives.store import VisitMaps, prepare_output, store_visit
from bids_myelin.dataset.visit import Visit
from bids_myelin.demo.cortex import typical_map
from bids_myelin.quality.metrics import METRICS, SPACING
from bids_myelin.surface.atlas import glasser
from bids_myelin.surface.cifti import write_dscalar
from bids_myelin.surface.template import template_areas

Options = dict[str, Any]

# A Path is a file of the simulated study. Without tables, a feature reads the stored maps.
TABLE: Options = {"features": Path("myelin.tsv")}
GROUPS: Options = {"target": "diagnosis", "positive": "patient"}
AGE_AND_SEX: Options = {"confounds": ["age", "sex"]}
TESTS: Options = GROUPS | AGE_AND_SEX | {"prediction": False, "permutations": 100}
FEW: Options = {"permutations": 10, "repeats": 1}
PREDICTS: Options = TABLE | GROUPS | FEW
FEATURES: dict[str, Options] = {
    "Quality alone, with MRIQC's results": {"derivatives": Path("mriqc")},
    "Differences": TABLE | TESTS,
    "Differences in a number, with bends": TABLE | TESTS | {"target": "score", "positive": None},
    "Differences of five classes": TABLE | TESTS | {"target": "stage", "positive": None},
    "Differences with siblings": TABLE | TESTS | {"family": "kin"},
    "`--by` sex": TABLE | TESTS | {"by": "sex"},
    "`--by` up to 20 levels": TABLE | TESTS | {"by": "district"},
    "`--clinical`": TABLE | TESTS | {"clinical": ["score"]},
    "`--beyond-thickness`": TABLE
    | TESTS
    | {"beyond_thickness": True, "thickness_table": Path("thickness.tsv")},
    "`--compare-maps`": TESTS | {"compare_maps": Path("other.dscalar.nii")},
    "Differences at vertices": TESTS | {"atlas": "vertices"},
    "`--norms`": TABLE | AGE_AND_SEX | {"norms": "diagnosis=control", "permutations": 100},
    "Prediction of classes": PREDICTS,
    "`--apply-model`": TABLE | {"apply_model": Path("model.json")},
    "Prediction of a number": TABLE | FEW | {"target": "score"},
    "Prediction with confounds": PREDICTS | AGE_AND_SEX,
    "Prediction with ComBat and siblings": PREDICTS | {"family": "kin", "harmonize": "combat"},
    "`--model net-lda`": PREDICTS | {"model": "net-lda"},
    "`--model svm`": PREDICTS | {"model": "svm"},
    "`--train-on`": TABLE | FEW | {"target": "age", "train_on": "diagnosis=control"},
    "Two measures": GROUPS
    | FEW
    | {"features": {"myelin": Path("myelin.tsv"), "thickness": Path("thickness.tsv")}},
    "Prediction from vertices": GROUPS | FEW | {"atlas": "vertices"},
}


def write_tables(n_people: int, folder: Path) -> None:
    """Write the people, and two measures of Glasser's parcels."""
    rng, rows = np.random.default_rng(n_people), np.arange(n_people)
    myelin, drawn = Shape(n_people, 360, continuous=True).draw()
    order = drawn.target.rank(method="first").astype(int) - 1
    people = drawn[["age", "sex"]].assign(
        diagnosis=np.where(order < n_people / 2, "control", "patient"),
        score=drawn.target,
        stage=[f"stage {each}" for each in rng.permutation(rows % 5)],
        district=[f"district {each}" for each in order % min(n_people // 20, 20)],
        centre=drawn.site,
        kin=drawn.family,
    )
    myelin.columns = glasser().names
    thickness = myelin + rng.normal(1, 0.1, myelin.shape)
    (folder / "bids").mkdir(parents=True)
    for name, table in ("bids/participants", people), ("myelin", myelin), ("thickness", thickness):
        table.to_csv(folder / f"{name}.tsv", sep="\t", float_format="%.6g")
    write_dscalar(folder / "other.dscalar.nii", {"other": typical_map()})


def write_maps(folder: Path) -> None:
    """Store the participant level's maps of the same people, and their MRIQC results."""
    rng, atlas = np.random.default_rng(0), glasser()
    prepare_output(folder / "out", "hcp", atlas, overwrite=False)
    for person, parcels in read(folder / "myelin.tsv").iterrows():
        own = (parcels.to_numpy() - 1.4)[atlas.labels] + rng.normal(0, 0.04, len(atlas.labels))
        maps = {"smoothed": typical_map() + own}
        made = VisitMaps(
            engine="hcp", engine_version="", maps=maps, areas=template_areas(), weights=""
        )
        store_visit(folder / "out", Visit(person[4:]), made, atlas, overwrite=False)
        for modality in ("T1w", "T2w"):
            record = dict(zip(METRICS, rng.normal(1, 0.1, len(METRICS)).tolist(), strict=True))
            record |= dict.fromkeys(SPACING, 0.8) | {"provenance": {"version": "24.0.2"}}
            write_json(folder / "mriqc" / person / "anat" / f"{person}_{modality}.json", record)


def read(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, sep="\t", index_col=0)


def located(value: Any, folder: Path, *, as_frames: bool) -> Any:
    """Put the study's own files, or their tables, in place of the paths among some options."""
    if isinstance(value, dict):
        return {name: located(each, folder, as_frames=as_frames) for name, each in value.items()}
    if not isinstance(value, Path):
        return value
    if value.name == "mriqc":
        return f"mriqc={folder / value}"
    return read(folder / value) if as_frames and value.suffix == ".tsv" else folder / value


def prepare(options: Options, folder: Path) -> Options:
    """Write whatever else a feature reads, and complete its options."""
    if "features" not in options and not (folder / "mriqc").exists():
        write_maps(folder)
    if "apply_model" in options:
        fitting = located(PREDICTS | {"permutations": 0}, folder, as_frames=False)
        write_json(folder / "model.json", load_study(folder / "bids", **fitting).analyze().model)
    return options | {"nprocs": 1, "overwrite": True}


def by_command(options: Options, folder: Path) -> Cost:
    given = arguments.by_setting(located(options, folder, as_frames=False))
    words = arguments.as_words(arguments.staged(given, folder))
    return run_group(folder / "bids", folder / "out", [*words, "--no-reports"])


def in_python(options: Options, folder: Path) -> float:
    given, start = located(options, folder, as_frames=True), time.process_time()
    load_study(folder / "bids", folder / "out", **given).analyze()
    return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--people", type=int, nargs="+", default=[100, 1000])
    parser.add_argument("--only", nargs="+", default=[""], help="words of the features' names")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the studies between runs")
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    heads = (f"{n:,} people: command, s | Python, s | MB" for n in args.people)
    print(f"| Feature | {' | '.join(heads)} |\n{'|---' * (1 + 3 * len(args.people))}|")
    with TemporaryDirectory() as scratch:
        for name in (name for name in FEATURES if any(word in name for word in args.only)):
            cells = []
            for n_people in args.people:
                if not (folder := (args.keep or Path(scratch)).absolute() / str(n_people)).exists():
                    write_tables(n_people, folder)
                options = prepare(FEATURES[name], folder)
                cost, seconds = by_command(options, folder), in_python(options, folder)
                cells.append(f"{cost.cpu:.1f} | {seconds:.1f} | {cost.megabytes:.0f}")
            print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
