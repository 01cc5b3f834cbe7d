"""A network that only computes features."""

import numpy as np
import torch
from torch import nn

from facefold.networks.hardware import autocast, best_device


class Frozen(nn.Module):
    """`forward` takes uint8 clips (B, T, S, S, C), so that a bundle can hold it as it is."""

    stored_as = torch.float32
    size: int | None = None  # The side that it works at, if not that of the clips.

    def extract(self, clips: np.ndarray) -> np.ndarray:
        device = best_device()
        if self.training:
            self.eval().to(device).to(memory_format=torch.channels_last)
        # A CPU is fastest while the activations fit its cache.
        pixels = clips.shape[1] * (self.size or clips.shape[2]) ** 2
        batch = max(1, 2**18 // pixels) if device.type == "cpu" else len(clips)
        # Features that are stored rounded lose nothing by being computed so.
        with torch.inference_mode(), autocast(device, enabled=self.stored_as != torch.float32):
            values = [self(part) for part in torch.from_numpy(clips).to(device).split(batch)]
        return torch.cat(values).to(self.stored_as).cpu().numpy()
