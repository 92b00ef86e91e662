"""The pipeline and the splitters, for use with scikit-learn."""

import warnings
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, replace
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from bids_myelin.errors import DataError, UsageError
from bids_myelin.messages import listing
from bids_myelin.predict import checks
from bids_myelin.predict.apply import predict
from bids_myelin.predict.arms.importance import describe_model
from bids_myelin.predict.models import DEFAULT_MODEL
from bids_myelin.predict.pipeline import fit_pipeline
from bids_myelin.predict.resampling.crossval import best_choice
from bids_myelin.predict.sample import build_sample
from bids_myelin.predict.saving.model import SavedModel
from bids_myelin.predict.scoring.predictions import Predictions
from bids_myelin.predict.settings import PredictSettings
from bids_myelin.predict.splits import Folds, outer_folds
from bids_myelin.settings import DEFAULT_SEED
from bids_myelin.study import Study, Variable, as_labels, origin_of
from bids_myelin.study.alignment import in_order_of
from bids_myelin.study.design import Design, Labels

_MOST_CODES = 5


@dataclass(eq=False, repr=False)
class _Pipeline(BaseEstimator):
    """Parameters other than `model` and `random_state` are those of `PredictSettings`."""

    model: Any
    _: KW_ONLY
    l1_ratio: float = 0.5
    inner_folds: int = 10
    parcel_qa: str = "rosner"
    harmonize: str = "means"
    unseen_site: str = "training"
    random_state: int = DEFAULT_SEED

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        *,
        groups: ArrayLike | None = None,
        person: ArrayLike | None = None,
        site: ArrayLike | None = None,
        covariates: Any = None,
        confounds: Any = None,
    ) -> Self:
        """Learn the steps, tune the model and fit it.

        Parameters
        ----------
        X : (n_scans, n_parcels)
            NaN is missing.
        y : (n_scans,)
        groups, person, site : (n_scans,), optional
            Each scan's family, person and site. Inner folds keep families and people whole.
        covariates, confounds : DataFrame or (n_scans, n_variables), optional
            Columns that are not numbers are categories. Give them, and `site`, to predict too.
        """
        given = {"y": y, "groups": groups, "person": person, "site": site}
        given |= {"covariates": covariates, "confounds": confounds}
        y, groups, person, site, covariates, confounds = in_order_of(X, given).values()
        name = str(getattr(y, "name", None) or "target")
        values, y = validate_data(self, X, y, ensure_all_finite="allow-nan", ensure_min_samples=2)
        target = checks.usable_target(replace(self._target(np.asarray(y)), name=name))
        study = self._study(X, values, site, covariates, confounds)
        study = replace(study, targets=(target,), person=person, family=groups)
        for each in study.confounds:
            if not each.known.all():
                raise DataError(
                    f"{each.name} is missing in the rows {listing(np.flatnonzero(~each.known))}, "
                    "which cannot be adjusted for it. Leave them out."
                )
        settings = self._settings()
        settings = replace(settings, models=checks.models_for(target, settings))
        checks.check_target(study, Design.of(study), target, settings)
        sample = build_sample(study, target, site_reference=settings.site_reference)
        rng = np.random.default_rng(settings.seed)
        pipeline, Z = fit_pipeline(sample, settings, rng, best_choice(sample, settings, rng))
        if not pipeline.model.converged:
            warnings.warn("The fit stopped before it converged.", ConvergenceWarning, stacklevel=2)
        self._saved = SavedModel.of(pipeline, study, target, sample, settings)
        described = describe_model(pipeline, Z, sample.layout)
        self.model_name_ = self._saved.name
        self.predictor_names_ = np.array(sample.layout.names, dtype=object)
        self.kept_ = described["kept"] > 0
        self.pattern_ = described["pattern"].T
        if pipeline.model.estimator is None:
            self.weights_ = described["weight"].T
        return self

    def to_dict(self) -> dict[str, Any]:
        """Give the fitted model as plain data, which `apply_model` and ``--apply-model`` take."""
        check_is_fitted(self)
        return self._saved.to_dict()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _target(self, y: np.ndarray) -> Variable:
        return Variable.numeric("target", y)

    def _settings(self) -> PredictSettings:
        options = self.get_params(deep=False)
        model, seed = options.pop("model"), options.pop("random_state")
        models = tuple(model) if isinstance(model, list | tuple) else (model,)
        options["site_reference"] = as_labels([options.get("site_reference")])[0] or None
        return PredictSettings(models=models, seed=seed, **options)

    def _study(
        self, X: Any, values: np.ndarray, site: Any, covariates: Any, confounds: Any
    ) -> Study:
        return Study(
            X=values,
            origin=origin_of(X),
            feature_names=tuple(getattr(self, "feature_names_in_", ())),
            site=site,
            covariates=_variables(covariates, "covariate"),
            confounds=_variables(confounds, "confound"),
        )

    def _predictions(self, X: ArrayLike, site: Any, covariates: Any, confounds: Any) -> Predictions:
        check_is_fitted(self)
        given = {"site": site, "covariates": covariates, "confounds": confounds}
        site, covariates, confounds = in_order_of(X, given).values()
        values = validate_data(self, X, ensure_all_finite="allow-nan", reset=False)
        if self._saved.sites and site is None:
            raise UsageError("The model was fitted with sites. Give site here too.")
        study = self._saved.align(self._study(X, values, site, covariates, confounds))
        return predict(self._saved, self._saved.encode(study), self._settings())


@dataclass(eq=False, repr=False)
class MyelinClassifier(ClassifierMixin, _Pipeline):
    """Parcel QA, scaling, site and confound removal, and a tuned classifier.

    Parameters
    ----------
    model
        A built-in model's name, a scikit-learn classifier, or a list to choose from.
    balance
        ``none`` here, so that `predict` gives the most probable class as scikit-learn expects.
    random_state
        A whole number. The other parameters are those of `PredictSettings`.

    Attributes
    ----------
    weights_, pattern_ : (1 or n_classes, n_predictors)
        Weights per SD of each prepared predictor, and the Haufe pattern.
    predictor_names_, kept_ : (n_predictors,)
        The parcels and covariates, and which of them passed QA.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(60, 20))
    >>> int(MyelinClassifier().fit(X, X[:, 3] > 0).pattern_.argmax())
    3
    """

    model: Any = DEFAULT_MODEL
    _: KW_ONLY
    balance: str = "none"
    site_reference: str | None = None

    def predict(
        self, X: ArrayLike, *, site: Any = None, covariates: Any = None, confounds: Any = None
    ) -> np.ndarray:
        """Give each scan's class.

        Parameters
        ----------
        X : (n_scans, n_parcels)
            NaN is missing.
        site, covariates, confounds
            As `fit` had them.

        Returns
        -------
        (n_scans,)
            Members of `classes_`.
        """
        decided = self._predictions(X, site, covariates, confounds).decide(self.balance)
        return self.classes_[decided]

    def predict_proba(
        self, X: ArrayLike, *, site: Any = None, covariates: Any = None, confounds: Any = None
    ) -> np.ndarray:
        """Give each class's probability, for classes as common as they were in training.

        Parameters
        ----------
        X : (n_scans, n_parcels)
            NaN is missing.
        site, covariates, confounds
            As `fit` had them.

        Returns
        -------
        (n_scans, n_classes)
            In the order of `classes_`.
        """
        return np.exp(self._predictions(X, site, covariates, confounds).log_probability())

    def _target(self, y: np.ndarray) -> Variable:
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise DataError("y has only one class. Give two or more.")
        return Variable("target", codes.astype(float), tuple(as_labels(self.classes_)))


@dataclass(eq=False, repr=False)
class MyelinRegressor(RegressorMixin, _Pipeline):
    """As `MyelinClassifier`, for a continuous target."""

    model: Any = DEFAULT_MODEL
    _: KW_ONLY
    target_transform: str = "none"

    def predict(
        self, X: ArrayLike, *, site: Any = None, covariates: Any = None, confounds: Any = None
    ) -> np.ndarray:
        """Give each scan's predicted value, in the target's own units.

        Parameters
        ----------
        X : (n_scans, n_parcels)
            NaN is missing.
        site, covariates, confounds
            As `fit` had them.

        Returns
        -------
        (n_scans,)
            With the effects of the site and confounds included.
        """
        return self._predictions(X, site, covariates, confounds).output[:, 0]


@dataclass(eq=False, repr=False)
class StudySplit(BaseCrossValidator):
    """Validated, stratified folds that keep the families in `groups` whole.

    Parameters
    ----------
    cv, folds, repeats
        As in `PredictSettings`.
    site : (n_scans,), optional
        Each row's site.
    continuous
        Whether y holds amounts. By default, numbers with over five values do.
    random_state
        A whole number.

    Examples
    --------
    >>> splitter = StudySplit(folds=3, repeats=1)
    >>> [len(test) for _, test in splitter.split(np.eye(12), [0, 1] * 6, np.arange(12) // 2)]
    [4, 4, 4]
    """

    __metadata_request__split = {"groups": True}  # noqa: RUF012 (scikit-learn's convention)

    cv: str = "kfold"
    _: KW_ONLY
    folds: int | None = None
    repeats: int | None = None
    site: ArrayLike | None = None
    continuous: bool | None = None
    random_state: int = DEFAULT_SEED

    def split(
        self, X: Any, y: Any = None, groups: Any = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the training rows and the test rows of each fold.

        Parameters
        ----------
        X : (n_scans, n_parcels)
            Only a DataFrame's index is used.
        y : (n_scans,)
            The target, on which folds are balanced.
        groups : (n_scans,), optional
            Each scan's family.

        Returns
        -------
        iterator of (train, test)
            Row numbers.
        """
        design, folds = self._draw(X, y, groups)
        for test in folds.tests:
            yield design.unrelated_to(test), test

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Count the folds."""
        return len(self._draw(X, y, groups)[1].tests)

    def _draw(self, X: Any, y: Any, groups: Any) -> tuple[Design, Folds]:
        if y is None:
            raise UsageError("Folds are balanced on the target. Give y.")
        y, groups, site = in_order_of(X, {"y": y, "groups": groups, "site": self.site}).values()
        values = np.asarray(y)
        n_values = len(set(as_labels(values)) - {""})
        is_number = self.continuous
        if is_number is None:
            is_plain = values.dtype.kind in "iuf" and getattr(y, "dtype", None) != "category"
            is_number = is_plain and (n_values > _MOST_CODES or bool(np.nansum(values % 1)))
        kind = Variable.numeric if is_number else Variable.categorical
        target = checks.usable_target(kind("y", values))
        # A few numbers may be classes or amounts. Folds balanced on each value suit both.
        balanced = Variable.categorical("y", values) if n_values <= checks.MOST_CLASSES else target
        study = Study(X=np.zeros((len(y), 1)), targets=(target,), family=groups, site=site)
        design = Design.of(study)
        asked = PredictSettings(cv=self.cv, folds=self.folds, repeats=self.repeats)
        settings = checks.resolve(study, design, asked)
        rng = np.random.default_rng(self.random_state)
        folds = outer_folds(design, [Labels.of(balanced)], settings, rng)
        checks.check_folds(design, target, folds)
        return design, folds


def _variables(table: Any, role: str) -> tuple[Variable, ...]:
    """Turn a DataFrame, a matrix or one column into variables."""
    if table is None:
        return ()
    if hasattr(table, "columns"):
        # Categories may be coded as numbers.
        columns = {
            str(name): np.array(as_labels(column))
            if column.dtype == "category"
            else np.asarray(column)
            for name, column in table.items()
        }
    else:
        matrix = np.asarray(table, dtype=object).reshape(len(table), -1)
        columns = {f"{role}{place}": column for place, column in enumerate(matrix.T)}
    return tuple(_variable(name, values) for name, values in columns.items())


def _variable(name: str, values: np.ndarray) -> Variable:
    """Go by the values and not by the dtype, since a mixed table holds its numbers as objects."""
    filled = np.array(as_labels(values)) != ""
    if all(isinstance(each, Real | np.bool_) for each in values[filled]):
        return Variable.numeric(name, np.where(filled, values.astype(object), np.nan))
    return Variable.categorical(name, values)
