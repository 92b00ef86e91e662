"""MRIQC's and the engine's measures of a scan, and which of them may count against a scan."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:  # the reports read these lists, and start sooner without pandas
    import pandas as pd

FLAG_IQRS = 1.5
EXCLUDE_IQRS = 5.0

_TISSUES = ("csf", "gm", "wm")
_STATISTICS = ("k", "mad", "mean", "median", "n", "p05", "p95", "stdv")
SPACING = ("spacing_x", "spacing_y", "spacing_z")
# Sizes and voxel counts describe the grid or the head, not the quality.
GEOMETRY = (
    *SPACING,
    *(f"size_{axis}" for axis in "xyz"),
    *(f"summary_{region}_n" for region in ("bg", *_TISSUES)),
)
QUALITY = (
    *("cjv", "cnr", "efc", "fber", "qi_1", "qi_2", "wm2max", "inu_med", "inu_range"),
    *(f"fwhm_{axis}" for axis in ("avg", "x", "y", "z")),
    *(f"{kind}_{region}" for kind in ("snr", "snrd") for region in (*_TISSUES, "total")),
    *(f"{kind}_{tissue}" for kind in ("icvs", "rpve", "tpm_overlap") for tissue in _TISSUES),
    *(f"summary_{r}_{s}" for r in ("bg", *_TISSUES) for s in _STATISTICS if s != "n"),
)
METRICS = (*QUALITY, *GEOMETRY)
# MRIQC writes -1 for these when the background is empty, as after defacing.
NEED_BACKGROUND = ("fber", *(name for name in QUALITY if name.startswith("snrd_")))


class Judged(NamedTuple):
    """What a metric shows, and its worse side: 1 for high, -1 for low."""

    shows: str
    worse: int


# One metric for each kind of fault. Judging all 68 would flag nearly every scan by chance.
JUDGED = {
    "cjv": Judged("motion or uneven intensity", 1),
    "cnr": Judged("poor grey-white contrast", -1),
    "snr_total": Judged("noise in the tissue", -1),
    "fber": Judged("signal in the background", -1),
    "efc": Judged("ghosting or ringing", 1),
    "fwhm_avg": Judged("blur", 1),
    "inu_range": Judged("a strong bias field", 1),
}
ENGINE_JUDGED = {
    "Handles": Judged("ragged white matter", 1),
    "T1wBlurMm": Judged("blur in the T1w", 1),
    "T2wBlurMm": Judged("blur in the T2w", 1),
    "T1wContrastToNoise": Judged("poor grey-white contrast", -1),
    "T2wFit": Judged("scans that disagree", -1),
    "FoldAgreement": Judged("a poor surface registration", -1),
}
# The scanner's reference voltage rises with the load on its coil, and so follows the field.
TRANSMIT = "TxRefAmp"
# Those that are compared between a study's groups.
COMPARED = (
    *ENGINE_JUDGED,
    TRANSMIT,
    *(f"{modality}_{name}" for modality in ("T1w", "T2w") for name in JUDGED),
)

_LEAST_RELATIVE_SPREAD = 1e-3
_SCANS_TO_TRUST_T2W_CJV = 100


def describe_reference(scans: pd.DataFrame, *, least_scans: int, may_exclude: bool) -> pd.DataFrame:
    """Summarise reference scans of one modality, with a row for each quality metric.

    The column ``role`` is ``exclude`` (flags and excludes), ``flag``, ``describe`` (counts against
    no scan) or ``none`` (too few values, or no spread).
    """
    values = scans[list(QUALITY)]
    table = values.quantile([0.05, 0.25, 0.5, 0.75, 0.95]).T
    table.columns = ["p05", "q1", "median", "q3", "p95"]
    table.insert(0, "n", values.count())
    spread = table["q3"] - table["q1"]
    usable = (table["n"] >= least_scans) & (spread > _LEAST_RELATIVE_SPREAD * table["median"].abs())
    judged_role = "exclude" if may_exclude else "flag"
    table["role"] = np.select(
        [~usable, table.index.isin(JUDGED)], ["none", judged_role], "describe"
    )
    table["worse"] = [
        {1: "high", -1: "low"}[JUDGED[name].worse] if name in JUDGED else "" for name in table.index
    ]
    # MRIQC mixes up the tissues of many sound T2w scans, which sends cjv far out.
    if table.at["cjv", "role"] == "exclude" and scans["modality"].iloc[0] == "T2w":
        far_share = (deviations(scans, table)["cjv"] > EXCLUDE_IQRS).mean()
        if len(scans) < _SCANS_TO_TRUST_T2W_CJV or far_share > 0.01:
            table.at["cjv", "role"] = "flag"
    return table


def deviations_within(values: pd.DataFrame, least_rows: int) -> pd.DataFrame:
    """Give each value's signed distance from its column's median, in interquartile ranges."""
    low, middle, high = (values.quantile(share) for share in (0.25, 0.5, 0.75))
    usable = (values.count() >= least_rows) & (high - low > _LEAST_RELATIVE_SPREAD * middle.abs())
    return (values - middle) / (high - low).where(usable)


def deviations(scans: pd.DataFrame, reference: pd.DataFrame) -> pd.DataFrame:
    """Give each value's signed distance from the reference's median, in interquartile ranges."""
    spread = (reference["q3"] - reference["q1"]).where(reference["role"] != "none")
    return (scans[list(QUALITY)] - reference["median"]) / spread
