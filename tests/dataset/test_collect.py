import json

import numpy as np
import pytest

from bids_myelin.dataset.derivatives import names
from bids_myelin.dataset.derivatives.collect import collect_parcels
from bids_myelin.dataset.derivatives.description import describe_dataset
from bids_myelin.dataset.derivatives.store import VisitMaps, store_visit
from bids_myelin.dataset.visit import Visit
from bids_myelin.errors import DataError, MissingInputError, UsageError
from bids_myelin.surface.atlas import glasser
from bids_myelin.surface.mesh import N_DENSE

VISITS = (Visit("01", "a"), Visit("01", "b"), Visit("02"))
VALUES = 1 + np.arange(360) / 360


@pytest.fixture
def out(tmp_path):
    for shift, visit in enumerate(VISITS):
        dense = glasser().paint(glasser().names, VALUES + shift)
        made = VisitMaps(
            engine="hcp",
            engine_version="4.3.0",
            maps={"raw": dense + 10, "bc": dense},
            areas=np.ones(N_DENSE),
            weights="any",
            bias_correction="individual mean",
        )
        store_visit(tmp_path, visit, made, glasser(), overwrite=False)
    return tmp_path


def last_table(out):
    return names.parcel_table_path(out, VISITS[-1], "Glasser", "bc")


def edit_sidecar(out, **fields):
    path = names.sidecar_path(last_table(out))
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


def test_values_come_back_by_name_for_the_chosen_visits(out):
    header, *rows = last_table(out).read_text().splitlines()
    last_table(out).write_text("\r\n".join([header, *reversed(rows), ""]))
    cohort = collect_parcels(out)
    assert (cohort.visits, cohort.kind.map, cohort.names) == (VISITS, "bc", glasser().names)
    np.testing.assert_allclose(cohort.means, VALUES + np.arange(3)[:, None], rtol=1e-7)
    assert collect_parcels(out, session_labels=["b"], map_name="raw").means[0, 0] == 12
    assert collect_parcels(out, participant_labels=["01"]).visits == VISITS[:2]


@pytest.mark.parametrize("field", ["Engine", "Weights", "AtlasIdentity", "BiasCorrection", "Map"])
def test_unlike_maps_are_refused(out, field):
    edit_sidecar(out, **{field: "other"})
    with pytest.raises(DataError, match=f"{field} is 'other' .* for sub-02 against sub-01_ses-a"):
        collect_parcels(out)


def test_engine_maps_that_lack_the_default_open_alone_but_never_beside_new_ones(tmp_path):
    dense = glasser().paint(glasser().names, VALUES)
    for label, method, maps in (("old", 2, ["smoothed"]), ("new", 3, ["smoothed", "smoothedbc"])):
        made = VisitMaps(
            engine="builtin",
            engine_version="any",
            maps=dict.fromkeys(maps, dense),
            areas=np.ones(N_DENSE),
            weights="any",
            method=method,
        )
        store_visit(tmp_path, Visit(label), made, glasser(), overwrite=False)
    assert collect_parcels(tmp_path, participant_labels=["old"]).kind.map == "smoothed"
    for map_name in (None, "smoothed"):
        with pytest.raises(DataError, match="EngineMethod is 2 against 3, for sub-old against"):
            collect_parcels(tmp_path, map_name=map_name)


def test_scans_from_two_sessions_are_a_setting_that_is_compared(out, caplog):
    scans = {"T1w": {"File": "sub-02/ses-1/anat/a"}, "T2w": {"File": "sub-02/ses-2/anat/b"}}
    edit_sidecar(out, Scans=scans)
    collect_parcels(out)
    assert "two sessions for sub-02" in caplog.text


def test_lesser_differences_are_logged(out, caplog):
    edit_sidecar(out, EngineVersion="4.1.3")
    assert len(collect_parcels(out).visits) == 3
    assert "4.1.3 for sub-02" in caplog.text


@pytest.mark.parametrize("endings", [(".tsv",), (".tsv", ".json")])
def test_a_table_that_was_copied_from_another_visit_is_refused(out, endings):
    for ending in endings:
        source = names.parcel_table_path(out, VISITS[0], "Glasser", "bc").with_suffix(ending)
        last_table(out).with_suffix(ending).write_bytes(source.read_bytes())
    with pytest.raises(DataError, match="was made for sub-01_ses-a, not for sub-02"):
        collect_parcels(out)


def test_an_earlier_release_s_sidecar_names_its_visit_by_its_sources(out):
    path = names.sidecar_path(last_table(out))
    sidecar = json.loads(path.read_text())
    del sidecar["Visit"], sidecar["TableChecksum"]
    path.write_text(json.dumps(sidecar | {"HCPFolder": "/hcp/sub-02"}))
    assert collect_parcels(out).visits == VISITS
    edit_sidecar(out, Scans={"T1w": {"File": "sub-07/anat/sub-07_T1w.nii.gz"}})
    with pytest.raises(DataError, match="was made for sub-07"):
        collect_parcels(out)


def test_a_renamed_folder_of_tables_is_refused(out):
    (out / "sub-02").rename(out / "sub-03")
    with pytest.raises(DataError, match="lies in the folder of sub-03, but is named for another"):
        collect_parcels(out)


def test_a_later_format_or_no_sidecar_is_refused(out):
    edit_sidecar(out, FormatVersion=2)
    with pytest.raises(DataError, match="Upgrade bids-myelin"):
        collect_parcels(out)
    names.sidecar_path(last_table(out)).unlink()
    with pytest.raises(DataError, match="origin is unknown"):
        collect_parcels(out)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text: text[:-2], "is damaged"),
        (lambda text: text.replace("\t3\t", "\tthree\t"), "is damaged"),
        (lambda text: text.replace("\t3\t1", "\t3"), "is damaged"),
        (lambda text: text[: text.index("L_V1")], "list different parcels"),
    ],
)
def test_damaged_tables_are_refused(out, spoil, message):
    last_table(out).write_text(spoil(last_table(out).read_text()))
    with pytest.raises(DataError, match=message):
        collect_parcels(out)


def test_what_is_not_there_is_explained(out):
    with pytest.raises(MissingInputError, match="one of: bc, raw"):
        collect_parcels(out, map_name="smoothed")
    with pytest.raises(UsageError, match="tables for Glasser, but none for Yeo"):
        collect_parcels(out, atlas_name="Yeo")
    with pytest.raises(MissingInputError, match="Run the participant level first"):
        collect_parcels(out / "nowhere")


def test_describing_keeps_the_user_s_lines(tmp_path):
    (tmp_path / ".bidsignore").write_text("notes.txt")
    for _ in range(2):
        describe_dataset(tmp_path)
    lines = (tmp_path / ".bidsignore").read_text().splitlines()
    assert (lines[0], lines.count("group")) == ("notes.txt", 1)
