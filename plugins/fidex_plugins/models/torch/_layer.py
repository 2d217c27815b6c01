"""The paper's frozen normalise-and-quantize layer, as a torch module."""

from typing import Self

import numpy as np
import torch
from numpy.typing import ArrayLike

from fidex_core import DataError, OptionError
from fidex_plugins.models.staircase import Staircase, mean_and_deviation


class StaircaseLayer(torch.nn.Module):
    """Normalises as `(x - mean) / deviation`, then applies a sigmoid cut into `n_steps` stairs.

    Put it in front of a network before training: the network's answer can then change only at the
    edges of the stairs. `mean` and `deviation` broadcast against one row or image, and are not
    trained. Gradients pass through as if the sigmoid were smooth.
    """

    mean: torch.Tensor
    deviation: torch.Tensor

    def __init__(
        self, mean: ArrayLike = 0.0, deviation: ArrayLike = 1.0, n_steps: int = 50
    ) -> None:
        super().__init__()
        self.stairs = Staircase(n_steps)
        # TorchScript can read plain numbers only.
        self._low, self._density, self._n_steps = self.stairs.low, self.stairs.density, int(n_steps)
        for name, value in (("mean", mean), ("deviation", deviation)):
            self.register_buffer(name, torch.as_tensor(value, dtype=torch.float32).detach().clone())
        if not (self.mean.isfinite().all() and self.deviation.isfinite().all()):
            raise OptionError("mean and deviation must be finite. Fill in missing values first.")
        if not (self.deviation > 0).all():
            raise OptionError(
                "deviation must be above 0. Give a constant feature a deviation of 1."
            )

    @classmethod
    def from_data(cls, X: ArrayLike, n_steps: int = 50) -> Self:
        """The layer that normalises each pixel or column of `X`, shaped as the network takes it."""
        rows = np.asarray(X)
        if rows.ndim < 2 or not rows.size or rows.dtype.kind not in "biuf":
            raise DataError(
                f"Expected a batch of images or rows of numbers, but got {rows.dtype} values of "
                f"shape {rows.shape}."
            )
        # A column at a time would be slow, and all at once takes eight bytes a pixel.
        columns = rows.reshape(len(rows), -1)
        blocks = np.array_split(columns, min(columns.shape[1], 1 + rows.size // 2**22), axis=1)
        mean, deviation = np.hstack([mean_and_deviation(block) for block in blocks])
        return cls(mean.reshape(rows.shape[1:]), deviation.reshape(rows.shape[1:]), n_steps)

    def _normalise(self, x: torch.Tensor) -> torch.Tensor:
        return (x.to(self.mean.dtype) - self.mean) / self.deviation

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        z = self._normalise(x)
        level = torch.floor((z - self._low) * self._density).clamp(0, self._n_steps)
        output = torch.sigmoid(level / self._density + self._low)
        if z.requires_grad:
            smooth = torch.sigmoid(z)
            return output + (smooth - smooth.detach())
        return output

    def extra_repr(self) -> str:
        return f"n_steps={self._n_steps}"
