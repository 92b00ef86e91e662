"""The models, which take prepared predictors. The command line imports this: keep it light.

To add one, write a function from `fitting.Training` to `fitting.Model`, and list it in `MODELS`.
"""

from typing import Any, NamedTuple


class ModelKind(NamedTuple):
    """A built-in model.

    Attributes
    ----------
    fitter
        ``module:function``, imported on first use.
    description
        What the methods text calls it. It may hold ``{family}``, which is logistic or linear,
        ``{l1_ratio}``, ``{unit}``, and the key of a work to cite, such as ``{zou2005}``.
    cost
        Its time relative to the elastic net's, by which work is cut into pieces.
    classes_only
        Whether it cannot predict a number.
    leaves_one_out
        Whether each family is an inner fold of its own, whatever number of folds is asked for.
    """

    fitter: str
    description: str = ""
    cost: int = 1
    classes_only: bool = False
    leaves_one_out: bool = False


_NET = "a {family} elastic net {zou2005} with mixing {l1_ratio:g}"
_LDA = "followed by shrinkage linear discriminant analysis on the variables it selected"
_CPM = "connectome-based predictive modelling {shen2017} applied to {unit}s"
_BLEND = (
    "least-squares ridge regression plus soft-thresholded weights for single variables that "
    "predicted beyond it, averaged over settings according to their inner loss"
)
DEFAULT_MODEL = "blend"
MODELS = {
    "blend": ModelKind(f"{__name__}.blend:fit_blend", _BLEND, leaves_one_out=True),
    "net-lda": ModelKind(f"{__name__}.fitting:fit_net_lda", f"{_NET}, {_LDA}", classes_only=True),
    "net": ModelKind(f"{__name__}.fitting:fit_net", _NET),
    "ridge": ModelKind(f"{__name__}.fitting:fit_ridge", "{family} ridge regression", cost=4),
    "svm": ModelKind(f"{__name__}.svm:fit_svm", "a linear support vector machine", cost=4),
    "cpm": ModelKind(f"{__name__}.fitting:fit_cpm", _CPM),
}
ESTIMATOR_COST = 50  # a guess at a scikit-learn estimator's


def model_name(model: Any) -> str:
    """Name a built-in model or a scikit-learn estimator."""
    return model if isinstance(model, str) else type(model).__name__
