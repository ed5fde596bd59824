"""Train one network, with the gradient flowing along the hard warping path.

References come from one visit and genuine queries from the other. The loss is logistic on the log distance.
"""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from penward.models.kernels.neural.bank import INPUTS, RIGIDITY
from penward.models.kernels.neural.functions import time_functions
from penward.models.kernels.neural.network import Network
from penward.models.numeric.dtw import as_series, matched_pairs
from penward.models.signature import Signature
from penward.models.training.network import Trainee
from penward.models.training.writers import Hand, as_new_writer

# Longer training fits these few writers better and others worse.
STEPS = 450

# One batch: as many warpings as a step can afford on one core.
_WRITERS, _REFERENCES, _GENUINE, _SKILLED = 4, 4, 5, 5
_EACH = _REFERENCES + _GENUINE + _SKILLED
_LEARNING_RATE, _DECAY = 2e-3, 0.05  # of AdamW, for so short a run
_SHARPNESS = 24  # log odds for each unit of log distance: about the slope that calibration then finds
_DECORRELATION = 0.05  # the weight of `_redundancy`, kept small beside the loss

# Each writer's queries end with a reference of the next writer, as a random forgery.
_PAIRS = [
    (query, writer * _EACH + reference)
    for writer in range(_WRITERS)
    for query in (*range(writer * _EACH + _REFERENCES, (writer + 1) * _EACH), (writer + 1) % _WRITERS * _EACH)
    for reference in range(_REFERENCES)
]


def train_network(hands: Sequence[Hand], name: str, seed: Sequence[int], steps: int = STEPS) -> Network:
    rng = np.random.default_rng(seed)
    torch.manual_seed(int(rng.integers(2**31)))
    trainee = Trainee(len(INPUTS[name]))
    optimiser = torch.optim.AdamW(trainee.parameters(), betas=(0.9, 0.99), weight_decay=_DECAY, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser,
        _LEARNING_RATE,
        total_steps=steps,
        pct_start=0.1,
        anneal_strategy="linear",
        cycle_momentum=False,
    )
    for _ in range(steps):
        chosen = [hands[at] for at in rng.choice(len(hands), _WRITERS, replace=False)]
        signatures = [each for hand in chosen for each in as_new_writer(_drawn(hand, rng), rng)]
        outputs, spans = trainee([time_functions(each).take(INPUTS[name], axis=0) for each in signatures])
        optimiser.zero_grad()
        torch.autograd.backward(_loss(_distances(outputs, spans)) + _DECORRELATION * _redundancy(outputs))
        torch.nn.utils.clip_grad_norm_(trainee.parameters(), 1.0)
        optimiser.step()
        schedule.step()
    return trainee.exported()


def _drawn(hand: Hand, rng: np.random.Generator) -> list[Signature]:
    first = rng.integers(2)
    pools = (
        (hand.visits[first], _REFERENCES),
        (hand.visits[1 - first], _GENUINE),
        (hand.forgeries, _SKILLED),
    )
    return [pool[at] for pool, count in pools for at in rng.choice(len(pool), count, replace=False)]


def _distances(outputs: Tensor, spans: NDArray[np.intp]) -> Tensor:
    """`matched_cost` with unlimited slack, for each of `_PAIRS`."""
    frames = outputs.detach().numpy()
    series = [as_series(frames[start:stop]) for start, stop in spans]
    matches = [matched_pairs(series[a], series[b], RIGIDITY)[1] + spans[(a, b), 0] for a, b in _PAIRS]
    own, other = torch.from_numpy(np.concatenate(matches).T.copy())
    gaps = (outputs.index_select(0, own) - outputs.index_select(0, other)).abs().sum(dim=1)
    return torch.segment_reduce(gaps, "mean", lengths=torch.tensor(list(map(len, matches))))


def _loss(distances: Tensor) -> Tensor:
    """Each writer has a threshold of their own. One for the batch teaches the network who is who."""
    table = distances.view(_WRITERS, -1, _REFERENCES)
    log_distance = (table.mean(dim=2) + table.amin(dim=2)).log()
    margins = _SHARPNESS * (log_distance - log_distance[:, : _GENUINE + _SKILLED].mean(dim=1, keepdim=True))
    return torch.nn.functional.softplus(
        torch.cat([margins[:, :_GENUINE], -margins[:, _GENUINE:]], dim=1)
    ).mean()


def _redundancy(outputs: Tensor) -> Tensor:
    """Grows as the channels come to say the same thing, which throws away what would tell other writers."""
    covariance = torch.cov(outputs[::2].T)
    return (covariance / covariance.diag().mean()).square().sum() / len(covariance)
