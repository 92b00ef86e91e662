from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from bids_myelin.predict import Study, Variable
from bids_myelin.predict.followups import clinical_table, group_differences, performance_table
from bids_myelin.predict.linear import linear_test
from bids_myelin.predict.significance import fdr
from tests.predict.studies import scattered

# Each column of ours, its name in the authors' clinical table, and in their performance table.
EVERYONE = [
    ("iq", "IQ (NART)", "IQ"),
    ("age", "Age at the time of scan", "Age_Visit2"),
    ("sex", "Biological Sex (0 = M, 1 = F)", "Sex"),
    ("HRSD25_baseline", "HRSD-25 score", None),
    ("MOODStotal_baseline_lifetime", "MOODS-SR lifetime score", None),
]
PATIENTS = [
    ("AD_1", "Antidepressants", None),
    ("BASELINE_Mood_Dx", "HC, UD = MDD/PDD", None),
    ("Depression_age_onset", "Age of UD onsent", None),
    ("Depression_years", "Years since UD onset", None),
    ("BASELINE_number_MDE_lifetime", "Lifetime number of mood episodes", None),
    ("NComorbid", "Number of comorbid diagnoses", None),
    ("medload_1", "Total medication load", None),
    ("mednumber_1", None, None),
]
AUTHORS_MODELS = {"all": "variable + group + variable x group", "UD only": "variable"}


def test_group_differences_equal_lm():
    X, row = scattered(30, 5), np.arange(1, 31)
    X[3, 1] = X[6, 4] = np.nan
    study = Study(X=X[:, :3], covariates=(Variable.numeric("age", X[:, 4]),), site=row % 3)
    table = group_differences(study, Variable.categorical("g", row % 2), np.arange(3))
    # R 4.2: summary(lm(X[, j] ~ g + X[, 5] + site))$coefficients["g", ]
    assert table["difference"] == pytest.approx([0.5795239821301, 0.059239994317, -0.32862503087])
    assert table["se"] == pytest.approx([0.2765561307564, 0.25543758277, 0.246437337644])
    assert table["p"] == pytest.approx([0.0468544866572, 0.818654489421, 0.194885708765])
    assert table["n"].tolist() == [29, 28, 29]
    # anova(lm(X[, 1] ~ X[, 5]), lm(X[, 1] ~ X[, 5] + site))
    test = linear_test(X[:, :1], study.sites[0].indicators(), X[:, 4:], row)
    assert (test.f[0], test.p[0]) == pytest.approx((0.31432, 0.73313), abs=1e-5)


def test_relatives_get_the_variance_of_refitting_without_each_family(rng):
    family, values = rng.integers(20, size=50), rng.normal(size=(50, 3))
    basis = np.column_stack([values[:, 1:], np.ones(50)])
    slopes = np.array(
        [np.linalg.lstsq(basis[family != k], values[family != k, 0])[0][0] for k in {-1, *family}]
    )
    test = linear_test(values[:, :1], values[:, 1:2], values[:, 2:], family)
    n_families = len(set(family))
    variance = ((slopes - test.slope) ** 2).sum() * (n_families - 1) / n_families
    assert test.se**2 == pytest.approx(variance)
    assert test.df_residual == n_families - 1


def test_repeated_scans_do_not_inflate_false_positives(rng):
    person = np.arange(120) // 3
    Y = rng.normal(size=(40, 2000))[person] + 0.2 * rng.normal(size=(120, 2000))
    test = linear_test(Y, (person % 2.0)[:, None], np.empty((120, 0)), person)
    assert 0.03 < (test.p < 0.05).mean() < 0.065


@pytest.fixture
def clinical(paper, real):
    people = real("baranger2021")[1]
    variables = [
        (Variable.numeric if people[name].dtype.kind in "if" else Variable.categorical)(
            name, people[name]
        )
        for name, _, _ in EVERYONE + PATIENTS
    ]
    return replace(paper, clinical=variables)


def rows_of(table, sample, variable):
    table = pd.DataFrame(table)
    chosen = (table["sample"] == sample) & (table.terms == AUTHORS_MODELS[sample])
    return table[chosen & (table.variable == variable)]


@pytest.mark.parametrize(("sample", "variables"), [("all", EVERYONE), ("UD only", PATIENTS[:-1])])
def test_the_published_clinical_table_is_matched(clinical, shared_data, sample, variables):
    published = pd.read_csv(shared_data / "baranger2021/published/regression_demo_clin_myelin.csv")
    if sample == "UD only":
        clinical = replace(clinical, covariates=clinical.covariates[1:])
    table = clinical_table(clinical, clinical.targets[0], np.arange(360))
    for name, label, _ in variables:
        theirs = published[label == published.X]
        ours = rows_of(table, sample, name).set_index("name").loc[theirs.Y]
        assert len(ours) == 33
        np.testing.assert_allclose(ours[["f", "p"]], theirs[["F", "P"]], rtol=1e-5, atol=5e-7)
        np.testing.assert_allclose(fdr(ours.p.to_numpy()), theirs.P_fdr, rtol=1e-5)


def test_the_published_performance_table_is_matched(clinical, shared_data):
    folder = shared_data / "baranger2021/published"
    published = pd.read_csv(folder / "regression_performance_myelin.csv", index_col="Variable")
    accuracy = pd.read_csv(folder / "glmnet_performance.csv", index_col="ID").perc_cor
    accuracy = accuracy[[int(person.removeprefix("sub-")) for person in clinical.person]]
    table = performance_table(clinical, clinical.targets[0], accuracy.to_numpy())
    for sample, variables in [("all", EVERYONE), ("UD only", PATIENTS)]:
        for name, _, label in variables:
            ours = rows_of(table, sample, name)[["f", "p"]].to_numpy()[0]
            assert ours == pytest.approx(published.loc[label or name, ["F", "P"]].tolist())
