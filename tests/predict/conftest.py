import pandas as pd
import pytest
from threadpoolctl import threadpool_limits

from bids_myelin.predict import Study, Variable


@pytest.fixture(autouse=True, scope="package")
def one_thread():
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def real(shared_data):
    """Read a shared study's parcels, and everything known about the same people."""

    def read(name):
        folder = shared_data / name
        parcels = pd.read_csv(folder / "parcels.tsv", sep="\t", index_col=0)
        tables = [folder / "bids" / "participants.tsv", *folder.glob("bids/phenotype/*.tsv")]
        people = pd.concat([pd.read_csv(path, sep="\t", index_col=0) for path in tables], axis=1)
        return parcels, people.loc[parcels.index]

    return read


@pytest.fixture(scope="session")
def paper(real):
    parcels, people = real("baranger2021")
    return Study(
        X=parcels.to_numpy(),
        feature_names=tuple(parcels.columns),
        targets=(Variable.categorical("group", people.group),),
        covariates=(
            Variable.numeric("iq", people.iq),
            Variable.numeric("age", people.age),
            Variable.categorical("sex", people.sex, ["M", "F"]),
        ),
        person=parcels.index,
    )
