"""What a report says of predictions for people whom a model was not fitted to."""

from bids_myelin.report.results import Results


def describe_calibration(results: Results) -> str:
    """Say how one person's prediction was qualified, for the methods text."""
    how = "Intervals of 95% came from the training people's cross-validated errors."
    if results.levels:
        how = (
            "Probabilities were calibrated by one factor on the log likelihoods, fitted to the "
            "training people's cross-validated predictions, and assume their class shares."
        )
    return (
        f"{how} They were given only for the training scanners, unless the model had removed the "
        "effects of three or more sites. A scan got no prediction if its overall level, its "
        "pattern or the model's output lay far outside those of the training scans."
    )
