"""What a prediction analysis may be asked to do. The command line imports this: keep it light."""

from collections.abc import Collection
from dataclasses import dataclass, fields
from typing import Any

from bids_myelin.errors import UsageError
from bids_myelin.predict.models import MODELS
from bids_myelin.settings import DEFAULT_SEED

CHOICES: dict[str, Collection[str]] = {
    "protocol": ("baranger2021",),
    "cv": ("kfold", "split-half", "loo", "pairs", "leave-site-out"),
    "models": MODELS.keys(),
    "balance": ("threshold", "none", "weights", "undersample", "oversample"),
    "target_transform": ("none", "log", "yeo-johnson", "rank"),
    "parcel_qa": ("rosner", "rosner-log", "none"),
    "harmonize": ("means", "combat", "none"),
    "unseen_site": ("training", "center"),
}
AS_PUBLISHED: dict[str, Any] = {
    "cv": "pairs",
    "repeats": 1,
    "models": ("net-lda",),
    "balance": "none",
    "learning_curve": False,
}
N_PERMUTATIONS = 1000
# Of the vertices. Up to as many training scans nothing is lost, and a fit never costs much more
# than one to Glasser's parcels.
MOST_COMPONENTS = 400
LEAST = {"folds": 2, "repeats": 1, "inner_folds": 2, "permutations": 0, "bootstraps": 0, "seed": 0}
_OPEN_UNDER_PROTOCOL = ("protocol", "permutations", "bootstraps", "seed")


@dataclass(frozen=True, kw_only=True)
class PredictSettings:
    """The method. None and the empty tuple stand for a default that depends on the study.

    Attributes
    ----------
    protocol
        ``baranger2021`` does what that paper did, and fixes the rest of the method.
    cv, folds, repeats
        The outer split: by default 10 folds up to 200 people, else 5, drawn 5 times.
    inner_folds
        Folds that tune a model inside each training set. ``blend`` holds out each family in turn.
    permutations
        Shuffles of the whole sample (1,000); under the protocol, shuffles per fold (100).
    models
        Names, or scikit-learn estimators: by default ``blend``. The inner loop chooses among
        several, unless `compare_models` is set.
    l1_ratio
        The elastic net's mixing, which glmnet calls alpha.
    balance
        What to do about unequal classes.
    target_transform
        Fitted to a continuous target in each training set. Scores keep the target's units.
    parcel_qa
        The test that excludes unusually variable parcels.
    harmonize, site_reference, unseen_site
        How site effects are removed, the one class to estimate them from (by default everyone),
        and whether a site absent from training is left alone or centred on its own mean.
    bootstraps
        Resamples of people or families behind each interval.
    learning_curve
        Whether to refit on parts of each training set.
    """

    protocol: str | None = None
    cv: str | None = None
    folds: int | None = None
    repeats: int | None = None
    inner_folds: int = 10
    permutations: int | None = None
    models: tuple[Any, ...] = ()
    compare_models: bool = False
    l1_ratio: float = 0.5
    balance: str = "threshold"
    target_transform: str = "none"
    parcel_qa: str = "rosner"
    harmonize: str = "means"
    site_reference: str | None = None
    unseen_site: str = "training"
    bootstraps: int = 2000
    learning_curve: bool = True
    seed: int = DEFAULT_SEED

    def __post_init__(self) -> None:
        if not isinstance(self.models, tuple | list):
            raise UsageError(f"`models` got {self.models!r}. Give a tuple, such as ('net',).")
        for name, allowed in CHOICES.items():
            for value in self.models if name == "models" else (getattr(self, name),):
                is_estimator = name == "models" and hasattr(value, "fit")
                if value is not None and not is_estimator and value not in allowed:
                    raise UsageError(f"`{name}` got {value!r}. Use {', '.join(allowed)}.")
        for name, least in LEAST.items():
            value = getattr(self, name)
            if value is not None and (not hasattr(value, "__index__") or value < least):
                raise UsageError(f"`{name}` got {value!r}. Give a whole number from {least} up.")
        if not 0 < self.l1_ratio <= 1:
            raise UsageError(f"`l1_ratio` got {self.l1_ratio}. Give a number above 0, up to 1.")
        if self.folds is not None and self.cv not in (None, "kfold"):
            raise UsageError(f"`cv={self.cv!r}` sets its own folds. Leave out `folds`.")
        if self.repeats not in (None, 1) and self.cv not in (None, "kfold", "split-half"):
            raise UsageError(f"`cv={self.cv!r}` has the same folds each time. Leave out `repeats`.")
        if self.compare_models and len(self.models) < 2:
            raise UsageError("`compare_models` needs two or more models. Name them with `models`.")
        if self.protocol:
            self._refuse_changes_to_protocol()

    def _refuse_changes_to_protocol(self) -> None:
        for field in fields(self):
            unchanged = (field.default, AS_PUBLISHED.get(field.name, field.default))
            if (
                field.name not in _OPEN_UNDER_PROTOCOL
                and getattr(self, field.name) not in unchanged
            ):
                raise UsageError(
                    f"`protocol={self.protocol!r}` fixes `{field.name}`. Leave out either."
                )
