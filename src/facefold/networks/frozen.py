"""A network that only computes features."""

import numpy as np
import torch
from torch import nn

from facefold.networks.hardware import best_device, computing_in, precision
from facefold.networks.tensors import layout


class Frozen(nn.Module):
    """`forward` takes uint8 clips (B, T, S, S, C), so that a bundle can hold it as it is."""

    stored_as = torch.float32
    size: int | None = None  # The side that it works at, if not that of the clips.

    def extract(self, clips: np.ndarray) -> np.ndarray:
        device = best_device()
        if self.training:
            self.eval().to(device).to(memory_format=layout(device))
        # A CPU is fastest while the activations fit its cache.
        pixels = clips.shape[1] * (self.size or clips.shape[2]) ** 2
        batch = max(1, 2**18 // pixels) if device.type == "cpu" else len(clips)
        parts = torch.from_numpy(clips).to(device).split(batch)

        def computed(dtype: torch.dtype) -> torch.Tensor:
            with torch.inference_mode(), computing_in(dtype, device):
                return torch.cat([self(part) for part in parts])

        # Features that are stored rounded lose nothing by being computed so.
        dtype = torch.float32 if self.stored_as == torch.float32 else precision(device)
        if device.type == "cuda" and dtype == torch.bfloat16:
            dtype = torch.float16  # As fast there, and eight times as near to a bundle's float32.
        values = computed(dtype)
        if dtype == torch.float16 and not values.isfinite().all():  # Its range is narrow.
            values = computed(torch.float32)
        return values.to(self.stored_as).cpu().numpy()
