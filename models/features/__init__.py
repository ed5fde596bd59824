"""Customised feature sets (Bae, Cho and Kim, 1996): the features, their ranking and their classifier.

Everything here needs only numpy and numba. Equation numbers are the paper's.
"""

from penward.models.features.classifier import MaximumLikelihood, Population
from penward.models.features.discriminant import rank_features
from penward.models.features.gaussian import Gaussian
from penward.models.features.parametric import NAMES, extract, log_features
from penward.models.features.selection import customised_set, universal_set

__all__ = [
    "NAMES",
    "Gaussian",
    "MaximumLikelihood",
    "Population",
    "customised_set",
    "extract",
    "log_features",
    "rank_features",
    "universal_set",
]
