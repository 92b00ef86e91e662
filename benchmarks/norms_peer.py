"""Fit PCNtoolkit's warped BLR for norms_speed.py, which runs this in PCNtoolkit's own Python.

python benchmarks/norms_peer.py PROBLEM.npz ANSWER.npz
"""

import sys
import time

import numpy as np
from pcntoolkit import BLR, BsplineBasisFunction, NormativeModel, NormData
from pcntoolkit.util.output import Output


def main() -> None:
    Output.set_show_messages(False)
    problem, solving, solve = np.load(sys.argv[1]), [], BLR.fit

    def timed(*arguments: object) -> None:
        start = time.process_time()
        solve(*arguments)
        solving.append(time.process_time() - start)

    BLR.fit = timed
    columns = (problem["age"][:, None], problem["values"], problem["batches"])
    train, test = (
        NormData.from_ndarrays("part", *(each[rows] for each in columns))
        for rows in (problem["is_training"], ~problem["is_training"])
    )
    template = BLR(
        fixed_effect=True,
        heteroskedastic=True,
        warp_name="warpsinharcsinh",
        basis_function_mean=BsplineBasisFunction(degree=3, nknots=5),
    )
    model = NormativeModel(
        template, savemodel=False, evaluate_model=False, saveresults=False, saveplots=False
    )
    model.fit(train)
    model.compute_zscores(test)
    model.compute_logp(test)
    # Its densities are those of standardised values.
    log_density = test["logp"].values - np.log(
        problem["values"][problem["is_training"]].std(axis=0)
    )
    np.savez(sys.argv[2], z=test["Z"].values, log_density=log_density, seconds=np.mean(solving))


if __name__ == "__main__":
    main()
