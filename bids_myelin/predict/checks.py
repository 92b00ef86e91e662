"""Settle the defaults that depend on a study, and refuse what cannot give a valid answer."""

from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy.special import ndtr

from bids_myelin.errors import DataError, UsageError
from bids_myelin.messages import listing
from bids_myelin.predict.models import DEFAULT_MODEL, MODELS, model_name
from bids_myelin.predict.settings import AS_PUBLISHED, N_PERMUTATIONS, PredictSettings
from bids_myelin.predict.splits import FAMILIES_PER_CLASS, Folds, families_per_class
from bids_myelin.stats.regressors import FEWEST_PER_LEVEL
from bids_myelin.stats.repeats import find_repeats
from bids_myelin.study import Study, Variable
from bids_myelin.study.design import Design, Labels, rows_by_code

MOST_PAIRS = 250_000
MOST_CLASSES = 20
# Below this, the bias of `site_reference` is lost in any score's own interval.
MOST_AUC_OF_NOISE = 0.52
# These mean the same for components as for vertices. The others scale or pick single columns.
VERTEX_MODELS = (DEFAULT_MODEL, "svm")


def complete_rows(study: Study, settings: PredictSettings) -> tuple[Study, list[str]]:
    """Leave out, by name, whoever has no target or cannot be adjusted.

    With a confound filled in, the parcels would stand in for it, and seem to predict the target.
    """
    needed = {"a target": np.any([target.known for target in study.targets], axis=0)}
    if not settings.protocol:
        needed |= {each.name: each.known for each in (*study.covariates, *study.confounds)}
    kept, notes = np.ones(len(study.X), dtype=bool), []
    for name, known in needed.items():
        if not (kept & known).any():
            raise DataError(f"Nobody is left who has {name}. Fill it in, or do without it.")
        if (kept & ~known).any():
            people = listing(dict.fromkeys(study.person[kept & ~known]), len(kept))
            notes.append(f"Left out for want of {name}: {people}.")
        kept &= known
    return study if kept.all() else study.take(kept), notes


def refuse_repeated_people(study: Study) -> None:
    """Stop if one person's values stand under two labels, and so in training and test at once."""
    copies = (study.person[[a, b]] for a, b, is_copy in find_repeats(study.X) if is_copy)
    if pairs := [f"{first} and {second}" for first, second in copies if first != second]:
        raise DataError(
            f"These have the same values, so a model would be tested on rows that it has seen: "
            f"{listing(pairs)}. Keep one of each pair."
        )


def usable_target(target: Variable) -> Variable:
    """Check that a target varies, and drop the levels that nobody has."""
    values = np.unique(target.values[target.known])
    if len(values) < 2:
        held = [target.levels[int(each)] if target.levels else f"{each:g}" for each in values]
        found = f"only the value {held[0]}" if held else "no value"
        raise DataError(
            f"{target.name} has {found} among these people. Choose a target that varies."
        )
    if not target.levels:
        return target
    if len(values) > MOST_CLASSES:
        raise DataError(
            f"{target.name} has {len(values)} classes, and the limit is {MOST_CLASSES}. "
            "Merge classes, or give the target as numbers."
        )
    return target.present()


def models_for(target: Variable, settings: PredictSettings) -> tuple:
    """Give the models asked for, or the default."""
    names = [model for model in settings.models if isinstance(model, str)]
    for name in names:
        if MODELS[name].classes_only and not target.levels:
            raise UsageError(
                f"{name} predicts classes, but {target.name} is a number. Use `models=('net',)`."
            )
    if len(set(names)) < len(names):
        raise UsageError(
            f"`models` got {' '.join(map(model_name, settings.models))}. Name each once."
        )
    return settings.models or (DEFAULT_MODEL,)


def resolve(study: Study, design: Design, settings: PredictSettings) -> PredictSettings:
    """Check a study against the settings, and fill in every default."""
    for target in study.targets:
        check_target(study, design, target, settings)
    if settings.target_transform != "none" and all(each.levels for each in study.targets):
        raise UsageError("`target_transform` is for a continuous target. Leave it out.")
    if study.vertices is not None:
        _check_vertices(settings)
    if settings.protocol:
        _check_protocol(study, design)
        permutations = 100 if settings.permutations is None else settings.permutations
        settings = replace(settings, permutations=permutations, **AS_PUBLISHED)
    cv, folds = settings.cv or "kfold", settings.folds
    if cv == "pairs":
        _check_pairs(study, design)
    if cv == "leave-site-out" and design.site.max() == 0:
        raise UsageError("`cv='leave-site-out'` needs two or more sites. Give them with `site`.")
    if cv == "kfold":
        folds = _n_folds(study, design, folds)
    models = [models_for(target, settings) for target in study.targets]
    return replace(
        settings,
        cv=cv,
        folds=folds,
        repeats=settings.repeats or (5 if cv in ("kfold", "split-half") else 1),
        permutations=N_PERMUTATIONS if settings.permutations is None else settings.permutations,
        models=models[0],
    )


def check_target(study: Study, design: Design, target: Variable, settings: PredictSettings) -> None:
    """Refuse a target that the sites or the settings make impossible to learn."""
    y, site = target.values[target.known], design.site[target.known]
    if not any(np.ptp(y[rows]) for rows in rows_by_code(site)):
        raise DataError(
            f"Site alone decides {target.name}: it does not vary within any site, so no method "
            "can tell it from the scanner. Add people so that some site has both kinds."
        )
    if settings.target_transform == "log" and not target.levels and y.min() <= 0:
        raise DataError(
            f"{target.name} goes down to {y.min():g}, which has no logarithm. "
            "Use `target_transform='yeo-johnson'` or rank."
        )
    if study.site is None and (
        settings.harmonize == "combat"
        or settings.site_reference
        or settings.unseen_site == "center"
    ):
        raise UsageError("The options for site effects need sites. Give them with `site`.")
    if settings.site_reference is not None:
        _check_site_reference(study, design, target, settings.site_reference)


def _check_site_reference(study: Study, design: Design, target: Variable, reference: str) -> None:
    if reference not in target.levels:
        levels = ", ".join(target.levels) or "it is a number"
        raise UsageError(
            f"`site_reference` got {reference!r}, no level of {target.name} ({levels})."
        )
    classes = (design.take(target.values == code) for code in range(len(target.levels)))
    people = np.array([np.bincount(c.site, c.weights(), design.site.max() + 1) for c in classes])
    place = target.levels.index(reference)
    for name, count in zip(np.unique(study.site), people[place].round(), strict=True):
        if count <= FEWEST_PER_LEVEL:
            raise DataError(
                f"Site {name} has {count:g} people of level {reference}, too few to estimate its "
                "effect from. Leave out `site_reference`, or that site."
            )
    n_features = (study.X if study.vertices is None else study.vertices).shape[1]
    if (auc := auc_of_noise(people, place, n_features)) > MOST_AUC_OF_NOISE:
        raise DataError(
            f"The sites differ in their mix of {target.name}, and have too few people of level "
            f"{reference} for {n_features:,} features. A model would learn the errors of their "
            f"estimates, and could reach an AUC of {auc:.2f} on noise. Leave out `site_reference`."
        )


def auc_of_noise(people: np.ndarray, reference: int, n_features: int) -> float:
    """Foretell what a model of pure noise scores, once sites are centred on one class.

    Everyone else at a site then shares the chance error of that class's mean there. So the
    difference between two classes' means marks the sites, and with them their mix of classes.

    Parameters
    ----------
    people : (classes, sites)
        How many there are.
    reference, n_features
        The row of the class, and the number of independent features.

    Returns
    -------
    float
        The AUC of that difference as weights, for the two classes in which it is highest.
    """
    totals = people.sum(axis=1)
    shares, is_shifted = people / totals[:, None], np.arange(len(people)) != reference
    shifted, aucs = shares * is_shifted[:, None], []
    for first, second in combinations(range(len(people)), 2):
        lead = shifted[first] - shifted[second]
        sampling = (is_shifted / totals)[[first, second]].sum()
        variance = (lead**2 / people[reference]).sum() + sampling
        means = lead / people[reference] * np.sqrt(n_features / variance)  # of each site's scores
        aucs.append(shares[first] @ ndtr((means[:, None] - means) / np.sqrt(2)) @ shares[second])
    return float(max(aucs))


def _check_vertices(settings: PredictSettings) -> None:
    """Refuse folds that depend on the target, and what a rotation of the vertices would alter."""
    unsuited = {
        "`protocol`": settings.protocol,
        "`cv='pairs'`": settings.cv == "pairs",
        "`harmonize='combat'`": settings.harmonize == "combat",
    }
    for option in (name for name, is_given in unsuited.items() if is_given):
        raise UsageError(f"{option} cannot be used to predict from vertices. Leave it out.")
    for model in (each for each in settings.models if each not in VERTEX_MODELS):
        raise UsageError(
            f"{model_name(model)} cannot predict from vertices. Use {' or '.join(VERTEX_MODELS)}."
        )


def _check_protocol(study: Study, design: Design) -> None:
    if len(study.targets) > 1 or len(study.targets[0].levels) != 2:
        raise UsageError("`protocol='baranger2021'` takes one target with two levels.")
    if study.confounds or study.site is not None or design.n_families < len(study.X):
        raise UsageError(
            "`protocol='baranger2021'` takes one scan each of unrelated people, without `site` "
            "or `confounds`. Leave out the protocol, and the default analysis allows for these."
        )


def _check_pairs(study: Study, design: Design) -> None:
    target = study.targets[0]
    if len(study.targets) > 1 or len(target.levels) != 2:
        raise UsageError("`cv='pairs'` takes one target with two levels. Use `cv='kfold'`.")
    controls, cases = (design.take(target.values == side).n_people for side in (0, 1))
    if controls + cases > design.n_people:
        raise DataError(
            f"{target.name} changes between visits, so it has no pairs. Use `cv='kfold'`."
        )
    if controls * cases > MOST_PAIRS:
        raise UsageError(
            f"{controls * cases:,} pairs pass the limit of {MOST_PAIRS:,}. Use `cv='kfold'`."
        )


def _n_folds(study: Study, design: Design, asked: int | None) -> int:
    most, scarcest = min(
        (int(count), _class_name(target, level))
        for target in study.targets
        for level, count in enumerate(families_per_class(design, Labels.of(target)))
    )
    if most <= FAMILIES_PER_CLASS or (asked or 0) > most:
        needed = f"{asked} folds" if asked else "cross-validation"
        fix = "Add people, or leave a rare class out"
        if most > FAMILIES_PER_CLASS:
            fix = f"Use `folds={most}`, or `cv='loo'`"
        raise DataError(
            f"Only {most} unrelated people have {scarcest}: too few for {needed}. {fix}."
        )
    return asked or min(10 if design.n_people <= 200 else 5, most)


def check_folds(design: Design, target: Variable, folds: Folds) -> None:
    """Refuse folds of which any leaves too little of a class to tune a model on."""
    labels = Labels.of(target)
    spare = families_per_class(design, labels).min() - FAMILIES_PER_CLASS
    for number, test in enumerate(folds.tests):
        if len(test) > spare:
            train = design.unrelated_to(test)
            counts = families_per_class(design.take(train), labels._replace(y=labels.y[train]))
            if counts.min() < FAMILIES_PER_CLASS:
                raise DataError(
                    f"Fold {number % folds.per_repeat + 1} leaves {counts.min()} unrelated people "
                    f"with {_class_name(target, int(counts.argmin()))} to train on, and tuning "
                    f"needs {FAMILIES_PER_CLASS}. Use more folds, another `cv`, or more people."
                )


def _class_name(target: Variable, level: int) -> str:
    return f"{target.name} = {target.levels[level]}" if target.levels else target.name
