import copy

import pytest
import torch
from torch.nn.functional import conv2d

from facefold.networks import winograd
from facefold.networks.encoders import swiftnet


@pytest.fixture(autouse=True)
def on_any_processor(monkeypatch):
    monkeypatch.setattr(winograd, "SUITS_PROCESSOR", True)


@pytest.mark.parametrize("side", range(1, 17))
def test_it_equals_the_direct_sum_at_every_side(side):
    torch.manual_seed(side)
    maps, weight = torch.randn(3, 5, side, side), torch.randn(4, 5, 3, 3)
    exact = conv2d(maps.double(), weight.double(), padding=1)
    for dtype, error in ((torch.float64, 1e-11), (torch.float32, 1e-3)):
        found = winograd.convolve(maps.permute(2, 3, 0, 1).to(dtype), weight.to(dtype))
        torch.testing.assert_close(found.permute(2, 3, 0, 1).double(), exact, rtol=0, atol=error)


def test_a_network_learns_the_same_with_and_without_it(monkeypatch):
    torch.manual_seed(0)
    fast = swiftnet(1, (8, 32, 40, 48), (1, 1, 1), silu=True).double()
    plain, images = copy.deepcopy(fast), torch.rand(32, 1, 56, 56).double()  # Sides 14, 7 and 3.

    def step(network):
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
            maps = network(images)
        maps.mul(torch.arange(9).view(3, 3)).sum().backward()
        direct = sum(event.name == "aten::conv2d" for event in profile.events())
        return direct, (
            maps,
            [weight.grad for weight in network.parameters()],
            [*network.buffers()],
        )

    few, found = step(fast)
    monkeypatch.setattr(winograd, "pays", lambda maps: False)
    many, expected = step(plain)
    assert (few, many) == (2, 10)
    torch.testing.assert_close(found, expected)


def test_training_can_follow_predicting():
    winograd._transforms.cache_clear()
    maps, weight = torch.ones(3, 3, 1, 1), torch.ones(1, 1, 3, 3, requires_grad=True)
    with torch.inference_mode():
        winograd.convolve(maps, weight)
    winograd.convolve(maps, weight).sum().backward()
    torch.testing.assert_close(weight.grad[0, 0], torch.tensor([[4.0, 6, 4], [6, 9, 6], [4, 6, 4]]))


def test_bfloat16_and_small_batches_keep_the_direct_sum(monkeypatch):
    maps = torch.zeros(64, 64, 6, 6)
    assert winograd.pays(maps)
    assert not winograd.pays(maps[:8])
    with torch.autocast("cpu", torch.bfloat16):
        assert not winograd.pays(maps)
    monkeypatch.setattr(winograd, "SUITS_PROCESSOR", False)
    assert not winograd.pays(maps)
