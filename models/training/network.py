"""The twin in torch of `kernels.neural.network`, for training."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from penward.models.kernels.neural.network import BLOCK_TAPS, CHANNELS, STEM_TAPS, Network
from penward.models.numeric.dtw import Series

# A width of 48 errs alike on 45 writers, and takes twice as long. It must be a multiple of the SIMD width.
WIDTH = 32
BLOCKS = 2

_GAP = 4  # pooled frames between signatures: more than any convolution reaches
_OUTPUT_SCALE = 0.25  # starts the distances at a size that suits `RIGIDITY`


class Trainee(nn.Module):
    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.stem = nn.Linear(STEM_TAPS * inputs, WIDTH)
        self.blocks = nn.ModuleList(nn.Linear(BLOCK_TAPS * WIDTH, WIDTH) for _ in range(BLOCKS))
        self.head = nn.Linear(WIDTH, CHANNELS, bias=False)

    def forward(self, batch: Sequence[Series]) -> tuple[Tensor, NDArray[np.intp]]:
        """The signatures end to end, which wastes no padding: (frames, channels), and where each lies."""
        lengths = np.array([functions.shape[1] // 2 for functions in batch])
        stops = np.cumsum(lengths + _GAP) - _GAP
        spans = np.stack([stops - lengths, stops], axis=1)
        inputs = np.zeros((2 * stops[-1] + STEM_TAPS - 1, len(batch[0])), np.float32)
        inside = np.zeros((stops[-1], 1), np.float32)
        for functions, (start, stop) in zip(batch, spans, strict=True):
            inputs[STEM_TAPS // 2 :][2 * start : 2 * stop] = functions.T
            inside[start:stop] = 1
        mask, count = torch.from_numpy(inside), inputs.shape[1]
        windows = torch.from_numpy(inputs).as_strided((2 * len(mask), STEM_TAPS * count), (count, 1))
        hidden = self.stem(windows).relu().view(-1, 2, WIDTH).mean(dim=1) * mask
        for depth, block in enumerate(self.blocks):
            dilation = 2**depth
            padded = nn.functional.pad(hidden, (0, 0, dilation, dilation))
            taps = torch.cat([padded[: -2 * dilation], hidden, padded[2 * dilation :]], dim=1)
            hidden = hidden + block(taps).relu() * mask
        return self.head(hidden) * _OUTPUT_SCALE, spans

    def exported(self) -> Network:
        """Rounded to the half precision in which it ships."""

        def matrix(layer: nn.Module, scale: float = 1) -> Series:
            state = {name: tensor.numpy() for name, tensor in layer.state_dict().items()}
            rows = np.vstack([state["weight"].T, state.get("bias", np.zeros(len(state["weight"])))])
            return np.ascontiguousarray((rows * scale).astype(np.float16), np.float32)

        return Network(
            matrix(self.stem), np.array(list(map(matrix, self.blocks))), matrix(self.head, _OUTPUT_SCALE)
        )
