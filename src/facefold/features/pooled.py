"""Any timm network as a descriptor."""

import torch
from torch import Tensor

from facefold.networks.backbone import FrozenBackbone


class PooledBackbone(FrozenBackbone):
    """uint8 clips (B, T, S, S, C) to (B, D): timm's pooled features, averaged over frames."""

    stored_as = torch.float32
    pooled = True

    def forward(self, clips: Tensor) -> Tensor:
        return super().forward(clips).mean(1)
