"""What each variable meant to the models."""

import numpy as np

from bids_myelin.predict.pipeline import Pipeline
from bids_myelin.predict.sample import Layout


def describe_model(pipeline: Pipeline, Z: np.ndarray, layout: Layout) -> dict[str, np.ndarray]:
    """Give one model's use of each predictor, as arrays that add up over models.

    `pattern` is Haufe et al.'s (2014): the correlation of each predictor with the model's output in
    `Z`, the prepared training rows. Unlike a weight, it gives no credit for cancelling noise.
    """
    model, columns = pipeline.model, pipeline.steps.scaling.columns
    weight = contrast(model.coef)
    pattern = np.zeros_like(weight)
    if not model.is_empty:
        output = contrast(model.output(Z))
        output = output - output.mean(axis=0)
        pattern = correlations(Z, np.einsum("ij,ij->j", Z, Z), output)
    parts = {
        "kept": np.ones(len(columns)),
        "selected": model.coef.any(axis=1),
        "weight": weight,
        "sign": np.sign(weight),
        "pattern": pattern,
    }
    described = {}
    for name, values in parts.items():
        described[name] = np.zeros((len(layout.names), *values.shape[1:]))
        described[name][columns] = values
    return described


def correlations(Z: np.ndarray, squares: np.ndarray, output: np.ndarray) -> np.ndarray:
    """Correlate columns that have these sums of squares with centred outputs; 0 if one is flat."""
    both = np.outer(squares, (output * output).sum(axis=0))
    return Z.T @ output / np.sqrt(np.where(both > 0, both, np.inf))


def contrast(outputs: np.ndarray) -> np.ndarray:
    """Reduce two classes to the positive one's lead, and more to each one's lead over the mean."""
    if outputs.shape[1] <= 2:
        return np.diff(outputs, axis=1, prepend=0)[:, -1:]
    return outputs - outputs.mean(axis=1, keepdims=True)


def stability(frequency: np.ndarray, n_models: int) -> float:
    """Give Nogueira et al.'s (2018) index: 1 if all models select alike, near 0 if by chance."""
    share = frequency.mean()
    if n_models < 2 or share in (0, 1):
        return np.nan
    disagreement = (frequency * (1 - frequency)).mean() * n_models / (n_models - 1)
    return float(1 - disagreement / (share * (1 - share)))
