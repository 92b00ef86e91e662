"""A saved model from plain data, of any format so far."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from msgspec import convert

from bids_myelin.errors import DataError
from bids_myelin.predict.models.fitting import Model
from bids_myelin.predict.pipeline import Background, Pipeline
from bids_myelin.predict.preprocessing.nuisance import ConfoundEffects, SiteEffects
from bids_myelin.predict.preprocessing.steps import Scaling, Steps
from bids_myelin.predict.preprocessing.transforms import TargetTransform
from bids_myelin.predict.saving.document import opened
from bids_myelin.predict.saving.fingerprints import Fingerprints
from bids_myelin.predict.saving.model import SavedModel
from bids_myelin.predict.saving.reliability import Reliability
from bids_myelin.predict.settings import CHOICES
from bids_myelin.stats.gaps import Pull
from bids_myelin.stats.regressors import Regressors
from bids_myelin.stats.terms import N_KNOTS, Terms
from bids_myelin.study import Variable


def read_model(data: Mapping[str, Any]) -> SavedModel:
    """Read what `SavedModel.to_dict` gave, or a whole model.json, checking every array's size."""
    data, origin = opened(data)
    try:
        names = tuple(map(str, data["feature_names"]))
        target = _variable(data["target"])
        covariates, confounds = (
            tuple(map(_variable, data[role])) for role in ("covariates", "confounds")
        )
        sites = (_variable(data["site"]),) if data["site"] else ()
        n_predictors = len(names) + sum(
            len(each.levels) if len(each.levels) > 2 else 1 for each in covariates
        )
        steps = _steps(data["steps"], n_predictors, confounds, sites)
        n_outputs = _width([target])
        coef = _array(data["coef"], len(steps.scaling.columns), n_outputs)
        model = Model(coef, _array(data["intercept"], n_outputs))
        baseline = _array(data["baseline"], n_outputs)
        transform = _transform(data["target_transform"])
        # Format 1 has no terms, background or fingerprints.
        background = _background(data.get("background"), steps)
        return SavedModel(
            pipeline=Pipeline(steps, model, baseline, transform, 0, background),
            name=str(data["model"]),
            balance={each: each for each in CHOICES["balance"]}[data["balance"]],
            n_people=int(data["n_people"]),
            feature_names=names,
            target=target,
            covariates=covariates,
            confounds=confounds,
            sites=sites,
            fingerprints=_fingerprints(data.get("fingerprints"), len(names)),
            reliability=convert(data.get("reliability"), Reliability | None),
            pull=_pull(data.get("pull"), (target, *covariates, *confounds, *sites)),
            origin=origin,
        )
    except (KeyError, TypeError, ValueError, IndexError) as error:
        problem = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise DataError(f"The model is damaged: {problem}. Get an unedited copy.") from error


def _variable(data: Mapping[str, Any]) -> Variable:
    return Variable(str(data["name"]), np.empty(0), tuple(map(str, data["levels"])))


def _width(variables: Sequence[Variable]) -> int:
    return sum(len(each.levels) or 1 for each in variables)


def _array(data: Any, *shape: int) -> np.ndarray:
    array = np.array(data, dtype=float).reshape(shape)
    if not np.isfinite(array).all():
        raise ValueError("a number is missing")
    return array


def _scaling(data: Mapping[str, Any], n_columns: int) -> Scaling:
    # Compiled code trusts these places, so they must be in range.
    columns = np.arange(n_columns)[np.array(data["columns"], dtype=int).reshape(-1)]
    return Scaling(columns, *(_array(data[name], len(columns)) for name in ("center", "factor")))


def _regressors(data: Mapping[str, Any], width: int) -> Regressors:
    center, factor, rare = (_array(data[name], width) for name in Regressors._fields)
    return Regressors(center, factor, rare.astype(bool))


def _terms(data: Mapping[str, Any], variables: Sequence[Variable]) -> Terms:
    width, n_numeric = _width(variables), sum(not each.levels for each in variables)
    atoms = np.arange(1 + width + 2 * n_numeric * N_KNOTS)[np.array(data["atoms"], dtype=int)]
    return Terms(
        _regressors(data["regressors"], width),
        _array(data["limits"], 2, width),
        _array(data["fences"], 2, width),
        _array(data["knots"], n_numeric, N_KNOTS),
        atoms.reshape(-1, 3),
        _array(data["projection"], 1 + width, len(atoms)),
    )


def _pull(data: Mapping[str, Any] | None, variables: Sequence[Variable]) -> Pull | None:
    if data is None:
        return None
    width, n_bends = _width(variables), bool(data["knots"])
    terms = data["terms"] and _terms(data["terms"], variables)
    return Pull(
        _regressors(data["regressors"], width),
        terms,
        _array(data["limits"], 2),
        _array(data["knots"], 3 * n_bends),
        _array(data["slopes"], 1 + width + n_bends + (len(terms.atoms) if terms else 0)),
    )


def _background(data: Mapping[str, Any] | None, steps: Steps) -> Background | None:
    if data is None:
        return None
    removed = steps.sites or steps.confounds
    if removed is None:
        raise ValueError("it has a background without confounds")
    width, effects = len(removed.regressors.center), data["effects"]
    slopes = _array(effects["slopes"], width, 1)
    fitted = ConfoundEffects(_regressors(effects["regressors"], width), slopes)
    return Background(fitted, float(data["mean"]), float(data["shift"]))


def _fingerprints(data: Mapping[str, Any] | None, n_features: int) -> Fingerprints | None:
    if data is None:
        return None
    columns = np.arange(n_features)[np.array(data["columns"], dtype=int)]
    return Fingerprints(
        columns,
        _array(data["widths"], *columns.shape),
        [*map(int, data["decimals"])],
        [*map(str, data["scans"])],
    )


def _steps(
    data: Mapping[str, Any],
    n_predictors: int,
    variables: Sequence[Variable],
    site: Sequence[Variable],
) -> Steps:
    steps = Steps(_scaling(data["scaling"], n_predictors))
    n_kept, n_confounds, n_sites = len(steps.scaling.columns), _width(variables), _width(site)
    if data.get("terms"):
        terms = _terms(data["terms"], (*variables, *site) if data["sites"] else variables)
        steps, n_confounds = steps._replace(terms=terms), n_confounds + len(terms.atoms)
    if sites := data["sites"]:
        effects = SiteEffects(
            _regressors(sites["regressors"], n_confounds + n_sites),
            _array(sites["expected"], 1 + n_confounds, n_kept),
            _array(sites["offsets"], n_sites, n_kept),
            None if sites["spreads"] is None else _array(sites["spreads"], n_sites, n_kept),
        )
        steps = steps._replace(sites=effects)
    if confounds := data["confounds"]:
        regressors = _regressors(confounds["regressors"], n_confounds)
        slopes = _array(confounds["slopes"], n_confounds, n_kept)
        steps = steps._replace(confounds=ConfoundEffects(regressors, slopes))
    if sites or confounds:
        rescaling = _scaling(data["rescaling"] | {"columns": range(n_kept)}, n_kept)
        steps = steps._replace(rescaling=rescaling)
    return steps


def _transform(data: Mapping[str, Any] | None) -> TargetTransform | None:
    if data is None:
        return None
    parameters = _array(data["parameters"], {"log": 0, "yeo-johnson": 3, "rank": 10}[data["kind"]])
    return TargetTransform(
        data["kind"], parameters, _array(data["limits"], 2), float(data["shift"])
    )
