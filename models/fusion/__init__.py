"""Kernel fusion: the classical SVM, plain fusion, and the selective Relevance Kernel Machine.

After Tatarchuk, Sulimova, Windridge, Mottl and Lange, "Supervised Selective Combining Pattern Recognition
Modalities". Equation numbers are the paper's. This package trains, so it imports cvxopt; verifying does not
need it.
"""

from penward.models.fusion.grams import Grams, radial
from penward.models.fusion.machine import Machine
from penward.models.fusion.rkm import DEFAULT_COST, classical_svm, plain_fusion, relevance_kernel_machine
from penward.models.fusion.selectivity import SELECTIVITIES, cross_validate, selective_fusion

__all__ = [
    "DEFAULT_COST",
    "SELECTIVITIES",
    "Grams",
    "Machine",
    "classical_svm",
    "cross_validate",
    "plain_fusion",
    "radial",
    "relevance_kernel_machine",
    "selective_fusion",
]
