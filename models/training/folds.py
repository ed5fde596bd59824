"""Weights for each fold of the writers, fitted without that fold, and the shipped weights, fitted on all."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from penward.models.evaluation.dataset import Dataset, DatasetWriter
from penward.models.evaluation.folds import FOLDS, held_out
from penward.models.evaluation.parallel import map_jobs
from penward.models.evaluation.profile import checksum, pad_profile
from penward.models.features import Population, log_features
from penward.models.kernels import KERNELS
from penward.models.kernels.neural.bank import INPUTS, learned_kernels
from penward.models.training.calibration import calibrate, gather
from penward.models.training.learning import train_network
from penward.models.training.scales import kernel_scales
from penward.models.training.writers import Hand
from penward.models.verifier.weights import Calibration, Weights


def train_all(dataset: Dataset) -> tuple[Weights, list[Weights]]:
    """A fold's calibration comes from the other folds' trials, and the shipped one from them all."""
    seen = [[w for w in dataset.writers if w not in held_out(dataset, fold).writers] for fold in range(FOLDS)]
    seen.append(list(dataset.writers))
    *folds, whole = map_jobs(lambda at: _fitted(dataset, seen[at], at), range(FOLDS + 1), progress="networks")
    padded = dataset.mapped(pad_profile)
    trials = map_jobs(
        lambda at: gather(held_out(padded, at), folds[at]), range(FOLDS), progress="calibration"
    )
    folds = [
        replace(each, calibration=calibrate(trials[:at] + trials[at + 1 :])) for at, each in enumerate(folds)
    ]
    return replace(whole, calibration=calibrate(trials)), folds


def _fitted(dataset: Dataset, writers: Sequence[DatasetWriter], seed: int) -> Weights:
    hands = [Hand.of(dataset, writer) for writer in writers]
    networks = {name: train_network(hands, name, (seed, at)) for at, name in enumerate(INPUTS)}
    kernels = list((KERNELS | learned_kernels(networks)).values())
    rows = [
        np.array(
            [log_features(pad_profile(each), normalised=True) for visit in hand.visits for each in visit]
        )
        for hand in hands
    ]
    checksums = [checksum(dataset.signatures[index]) for writer in writers for index in writer.genuine]
    return Weights(
        networks,
        kernel_scales(kernels, hands),
        Population.of(rows),
        Calibration(),
        np.array(checksums, np.uint32),
    )
