import copy
import logging

import pytest
import torch
import toys

from facefold import runtime
from facefold.devices import VARIABLE, computing_on, device_choice
from facefold.errors import UserError
from facefold.inference.bundle import SHIPPED, load_bundle
from facefold.models.neural.building import build_network
from facefold.models.neural.own_code import Sizes
from facefold.networks import tensors
from facefold.networks.gpus import Gpu, choose, has_kernels
from facefold.networks.hardware import best_device
from facefold.networks.heads import pool_by_slices
from facefold.networks.replay import Replays

CUDA_13 = ["sm_75", "sm_80", "sm_86", "sm_90a", "sm_100", "sm_120", "compute_120"]


def machine(*cards):
    return tuple(
        Gpu(index, name, capability, 2**34, has_kernels(capability, CUDA_13))
        for index, (name, capability) in enumerate(cards)
    )


H100, T4, V100 = ("H100", (9, 0)), ("Tesla T4", (7, 5)), ("Tesla V100", (7, 0))


def test_a_choice_holds_for_its_block_and_outranks_the_environment(monkeypatch):
    monkeypatch.setenv(VARIABLE, "cpu")
    with computing_on("CUDA:1, 0"), computing_on(None):
        assert device_choice() == ("cuda", (1, 0))
    assert device_choice() == ("cpu", ())
    assert device_choice(torch.device("cuda", 2)) == ("cuda", (2,))


@pytest.mark.parametrize("name", ["gpu", "cuda:", "cuda:-1", "cpu:0", 0, ""])
def test_an_unknown_device_is_refused(name):
    with pytest.raises(UserError, match="There is no device"):
        device_choice(name)


@pytest.mark.parametrize(
    ("capability", "runs"),
    [
        ((6, 1), False),
        ((7, 0), False),
        ((7, 5), True),
        ((8, 9), True),
        ((11, 0), False),
        ((13, 0), True),
    ],
)
def test_kernels_are_told_from_the_build(capability, runs):
    assert has_kernels(capability, CUDA_13) == runs
    assert has_kernels(capability, ["gfx942"])


def test_precision_follows_the_tensor_cores():
    cards = machine(H100, T4, V100, ("GeForce GTX 1660", (7, 5)), ("Tesla P40", (6, 1)))
    cards += machine(("Quadro T1000", (7, 5)), ("GeForce MX450", (7, 5)))
    expected = [torch.bfloat16, torch.float16, torch.float16, *[torch.float32] * 4]
    assert [gpu.precision for gpu in cards] == expected


def test_a_card_without_kernels_gives_way_to_the_cpu_with_one_line(caplog):
    choose.cache_clear()
    with caplog.at_level(logging.WARNING, "facefold"):
        for _ in range(2):
            assert choose(device_choice("auto"), machine(V100, V100)) == []
    (line,) = caplog.messages
    assert "no kernels for the Tesla V100, so the CPU is used" in line


@pytest.mark.parametrize(
    ("name", "expected"),
    [("auto", [1, 3]), ("cuda", [1, 3]), ("cuda:3,1", [3, 1]), ("cuda:2", [2])],
)
def test_the_gpus_of_the_best_model_are_chosen(name, expected):
    chosen = choose(device_choice(name), machine(V100, H100, T4, H100))
    assert [gpu.index for gpu in chosen] == expected


@pytest.mark.parametrize(
    ("name", "cards", "cause"),
    [
        ("cuda", [], "finds no CUDA GPU"),
        ("cuda", [V100], "no kernels for the Tesla V100"),
        ("cuda:0,1", [H100, V100], "no kernels for the Tesla V100"),
        ("cuda:2", [H100, H100], "GPUs here are 0, 1"),
        ("cuda:0,1", [H100, T4], "several models"),
    ],
)
def test_a_gpu_that_was_asked_for_and_cannot_be_had_is_refused(name, cards, cause):
    with pytest.raises(UserError, match=cause):
        choose(device_choice(name), machine(*cards))


@pytest.mark.parametrize(("height", "width", "grid"), [(6, 6, 3), (7, 5, 3), (2, 2, 3)])
def test_pooling_by_slices_is_adaptive_pooling(height, width, grid):
    maps = torch.rand(2, 3, height, width, requires_grad=True)
    ours, theirs = pool_by_slices(maps, grid), torch.nn.functional.adaptive_avg_pool2d(maps, grid)
    torch.testing.assert_close(ours, theirs)
    pull = torch.rand_like(ours)
    torch.testing.assert_close(*(torch.autograd.grad(each, maps, pull) for each in (ours, theirs)))


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("name", ["swiftnet", "test_resnet"])
def test_an_apple_gpu_is_given_no_channels_last_maps(name, channels, monkeypatch):
    apple, layout = torch.device("mps"), tensors.layout
    recipe = toys.NET.changed({"input.size": 32, "model.name": name, "model.args": {}})
    network = build_network(recipe, Sizes((1, 32, 32, channels), 3), device=apple)
    monkeypatch.setattr(tensors, "layout", lambda device: layout(apple))
    given = []
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d | torch.nn.AvgPool2d):
            layer.register_forward_pre_hook(lambda _, maps: given.append(maps[0].is_contiguous()))
    with torch.autocast("cpu"):  # Which does without Winograd's method.
        network(tensors.to_inputs(torch.zeros(2, 1, 32, 32, channels, dtype=torch.uint8), 32))
    assert set(given) == {True}


@pytest.mark.gpu
def test_a_replay_gives_what_the_function_does():
    layer = torch.nn.Linear(8, 8).to(device := best_device()).requires_grad_(False)
    replays, plain = Replays(device), copy.deepcopy(layer)
    for values in torch.rand(6, 4, 8, device=device):
        assert torch.equal(replays.call(layer, values), plain(values))
    assert len(replays) == 1
    replays.drop()


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_a_cuda_provider_that_does_not_load_gives_way_unless_it_was_asked_for(
    monkeypatch, caplog, capsys
):
    if "CUDAExecutionProvider" in runtime.onnxruntime.get_available_providers():
        pytest.skip("needs an ONNX Runtime without CUDA")
    with pytest.raises(UserError, match="install onnxruntime-gpu"):
        load_bundle(SHIPPED, "cuda")
    monkeypatch.setattr(
        runtime.onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider"]
    )
    assert load_bundle(SHIPPED, "auto").device == "cpu"
    assert "so the CPU is used" in caplog.text
    assert not capsys.readouterr().out
    with pytest.raises(UserError, match="cannot use cuda:1"):
        load_bundle(SHIPPED, "cuda:1")
