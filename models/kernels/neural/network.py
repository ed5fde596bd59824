"""One small convolutional network over time, for inference. `training.network` is its twin in torch.

A convolution, pooling by two, dilated residual convolutions, and a linear map to a few channels.
"""

from typing import NamedTuple

import numpy as np

from penward.models.numeric import simd
from penward.models.numeric.dtw import ByteSeries, Series
from penward.models.numeric.jit import compiled

STEM_TAPS = 7
BLOCK_TAPS = 3
CHANNELS = 16  # of the output
# Outputs are rounded to bytes of this size. That is a quarter of the usual difference between two genuine
# signatures in one channel, and leaves a range twice that of any output.
OUTPUT_STEP = 0.01

_TOGETHER = 6  # frames that share each load of a weight: as many as the registers hold


class Network(NamedTuple):
    """Each matrix has a row for each tap and input, in that order, and then one of biases."""

    stem: Series
    blocks: Series  # one matrix for each, with dilations of 1, 2, 4 and so on
    head: Series

    def forward(self, functions: Series) -> ByteSeries:
        """From (inputs, frames) to (channels, frames / 2)."""
        return _forward(functions, self.stem, self.blocks, self.head)


@compiled
def _convolved(frames: Series, first: int, count: int, dilation: int, matrix: Series) -> Series:
    """`count` outputs, and a few spare. Output 0 has its first tap on `frames[first]`."""
    inputs, outputs = frames.shape[1], matrix.shape[1]
    result = np.empty((count + _TOGETHER, outputs), np.float32)
    for frame in range(0, count, _TOGETHER):
        for output in range(0, outputs, simd.lanes(matrix)):
            a = b = c = d = e = f = simd.load(matrix, (len(matrix) - 1) * outputs + output)
            for tap in range(len(matrix) // inputs):
                at, row = (first + frame + tap * dilation) * inputs, tap * inputs * outputs + output
                for column in range(inputs):
                    weight, source = simd.load(matrix, row + column * outputs), at + column
                    a = simd.add(a, simd.multiply(weight, simd.spread(frames, source)))
                    b = simd.add(b, simd.multiply(weight, simd.spread(frames, source + inputs)))
                    c = simd.add(c, simd.multiply(weight, simd.spread(frames, source + 2 * inputs)))
                    d = simd.add(d, simd.multiply(weight, simd.spread(frames, source + 3 * inputs)))
                    e = simd.add(e, simd.multiply(weight, simd.spread(frames, source + 4 * inputs)))
                    f = simd.add(f, simd.multiply(weight, simd.spread(frames, source + 5 * inputs)))
            for later, sums in enumerate((a, b, c, d, e, f)):
                simd.store(result, (frame + later) * outputs + output, sums)
    return result


@compiled
def _forward(functions: Series, stem: Series, blocks: Series, head: Series) -> ByteSeries:
    inputs, length = functions.shape
    count, width, margin = length // 2, stem.shape[1], 2 ** len(blocks)
    one, zero = int(np.intp(1)), np.float32(0)  # a bare 1 would compile `_convolved` a second time
    padded = np.zeros((length + STEM_TAPS + _TOGETHER, inputs), np.float32)
    for row in range(inputs):
        for frame in range(length):
            padded[frame + STEM_TAPS // 2, row] = functions[row, frame]
    sums = _convolved(padded, one - one, length, one, stem)
    hidden = np.zeros((count + 2 * margin + _TOGETHER, width), np.float32)
    for frame in range(count):
        pooled, even, odd = hidden[margin + frame], sums[2 * frame], sums[2 * frame + 1]
        for unit in range(width):
            pooled[unit] = (max(even[unit], zero) + max(odd[unit], zero)) * np.float32(0.5)
    for block in range(len(blocks)):
        sums = _convolved(hidden, margin - 2**block, count, 2**block, blocks[block])
        for frame in range(count):
            state, change = hidden[margin + frame], sums[frame]
            for unit in range(width):
                state[unit] += max(change[unit], zero)
    sums = _convolved(hidden, margin, count, one, head)
    series = np.empty((head.shape[1], count), np.uint8)
    for frame in range(count):
        for channel in range(len(series)):
            series[channel, frame] = min(max(sums[frame, channel] / OUTPUT_STEP + 128.5, 0), 255)
    return series
