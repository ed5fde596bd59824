"""The sixteen kernels of Tatarchuk and others' Table 1, as distances between signatures.

`penward.models.fusion.radial` turns a distance into a kernel value. These need only numpy and numba.
"""

from penward.models.kernels.kernel import Description, Descriptions, Kernel, describe
from penward.models.kernels.offline import OFF_LINE
from penward.models.kernels.online import ON_LINE

KERNELS: dict[str, Kernel] = {kernel.name: kernel for kernel in (*ON_LINE, *OFF_LINE)}

__all__ = ["KERNELS", "OFF_LINE", "ON_LINE", "Description", "Descriptions", "Kernel", "describe"]
