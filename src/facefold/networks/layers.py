"""Which of a network's layers learn: its backbone, its frozen blocks, and their modes."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from torch import nn

from facefold.errors import UserError, suggest
from facefold.networks.heads import Network, OwnNetwork


@contextmanager
def evaluating(network: nn.Module) -> Iterator[None]:
    """Afterwards each layer is in its own mode again, so that a frozen one stays frozen."""
    modes = {layer: layer.training for layer in network.modules()}
    network.eval()
    try:
        yield
    finally:
        network.train(modes[network])  # A layer may undo there what it did in `eval`, as LoRA's do.
        for layer, training in modes.items():
            layer.training = training


def rate_factors(network: nn.Module, factor: float, decay: float) -> dict[nn.Parameter, float]:
    """Each backbone weight's share of the learning rate: `factor`, times `decay` once for its own
    block and once for each block after it."""
    if factor == decay == 1:
        return {}
    factors = dict.fromkeys(_backbone_weights(network), factor)
    if factors and decay != 1:
        body = _body(network)
        weights = {key: weight for key, weight in body.named_parameters() if weight in factors}
        blocks = [weights.keys() & block for block in _blocks(body, coarse=False)]
        for depth, block in enumerate(filter(None, reversed(blocks)), 1):
            factors |= {weights[key]: factor * decay**depth for key in block}
    return factors


def _backbone_weights(network: nn.Module) -> set[nn.Parameter]:
    """Those of the encoder, or of all that comes before a user's last linear layer."""
    if isinstance(network, OwnNetwork):
        return set(network.parameters()) - set(network.last_layer().parameters())
    return set(network.encoder.parameters()) if isinstance(network, Network) else set()


def freeze(network: nn.Module, layers: int | list[str]) -> None:
    """Fix the weights and running statistics of the first blocks, or of the layers named."""
    body = _body(network)
    keys = _first_blocks(body, layers) if isinstance(layers, int) else _named(body, layers)
    for key, weight in body.named_parameters():
        if key in keys:
            weight.requires_grad_(False)
    for name, layer in body.named_modules():
        if f"{name}.running_mean" in keys and hasattr(layer, "running_mean"):
            layer.eval()
    if not any(weight.requires_grad for weight in network.parameters()):
        raise UserError("training.freeze leaves nothing to train; freeze fewer layers.")


def _body(network: nn.Module) -> nn.Module:
    """The module whose layers a user knows by name: timm's, ours or their own."""
    if isinstance(network, OwnNetwork):
        return network.network
    encoder = network.get_submodule("encoder")
    is_timm = hasattr(getattr(encoder, "network", None), "pretrained_cfg")
    return encoder.get_submodule("network") if is_timm else encoder


def _first_blocks(body: nn.Module, count: int) -> set[str]:
    blocks = _blocks(body)
    if count > len(blocks):
        raise UserError(f"training.freeze is {count}, but the network has {len(blocks)} blocks.")
    return {key for block in blocks[:count] for key in block}


def _blocks(body: nn.Module, coarse: bool = True) -> list[list[str]]:
    """The keys of the state, in timm's stem and stages, or else by the module's own children.

    Unless `coarse`, timm's stages come apart into their blocks.
    """
    if matcher := getattr(body, "group_matcher", None):
        from timm.models import group_parameters

        stages = group_parameters(body, matcher(coarse=coarse)).values()
        # It lists only parameters. A normalisation's statistics go with its weight.
        return [
            [*keys, *(key.removesuffix("weight") + "running_mean" for key in keys)]
            for keys in stages
        ]
    children = defaultdict(list)
    for key in body.state_dict():
        children[key.partition(".")[0]].append(key)
    only = next(iter(children)) if len(children) == 1 else None
    if only in dict(body.named_children()):  # A mere wrapper, whose blocks are its child's.
        blocks = _blocks(body.get_submodule(only), coarse)
        return [[f"{only}.{key}" for key in block] for block in blocks]
    return list(children.values())


def _named(body: nn.Module, names: list[str]) -> set[str]:
    keys, state = set(), body.state_dict()
    for name in names:
        within = {key for key in state if f"{key}.".startswith(f"{name}.")}
        if not within:
            known = {key.partition(".")[0] for key in state}
            raise UserError(
                f"training.freeze: no layer '{name}' has weights; {suggest(name, known)}"
            )
        keys |= within
    return keys
