from pathlib import Path

import numpy as np
import onnx
import pytest
import torch

from facefold import Predictor, UserError, shipped
from facefold.models.neural.building import build_network
from facefold.models.neural.own_code import Sizes
from facefold.networks.backbone import FrozenBackbone
from facefold.networks.heads import Head
from facefold.networks.tensors import to_inputs
from facefold.settings.recipe import Model, load_recipe


def pretrained(method, changes, channels=1):
    recipe = load_recipe(method, {"model.pretrained": True, **changes}, Path())
    return build_network(recipe, Sizes((1, 48, 48, channels), 7, {}, None)).eval()


def test_a_pretrained_swiftnet_is_the_shipped_model_but_for_its_last_layer():
    network = pretrained("swift", {})
    stored = {t.name.partition("head.")[2]: t for t in onnx.load(shipped.MODEL).graph.initializer}
    head = {key: onnx.numpy_helper.to_array(stored[key]) for key in network.head.state_dict()}
    network.head.load_state_dict({key: torch.tensor(value) for key, value in head.items()})
    faces = np.random.default_rng(0).integers(0, 256, (3, 1, 48, 48, 1), np.uint8)
    with torch.no_grad():
        logits = network(to_inputs(torch.from_numpy(faces), 48))
    np.testing.assert_allclose(logits, Predictor(cropped=True).bundle.logits(faces), atol=1e-3)


def test_another_shape_has_no_pretrained_weights():
    with pytest.raises(UserError, match=r"remove model\.args\.widths"):
        pretrained("swift", {"model.args.widths": [16, 32]})
    with pytest.raises(UserError, match="grey"):
        pretrained("swift-tuned", {}, channels=3)


def test_a_search_that_may_choose_the_weights_counts_as_starting_from_them():
    search = {"search.sampler": "grid", "search.space": {"model.pretrained": [False, True]}}
    recipe = load_recipe("swift", {}, Path())
    assert not recipe.starts_from_ferplus
    assert recipe.changed(search | {"search.space": {}}).changed(search).starts_from_ferplus


def test_moments_tell_the_order_of_frames_and_take_a_single_one():
    head = Head(Model(temporal="moments"), 4, 2)
    rising = torch.arange(6.0).view(1, 6, 1).expand(1, 6, 4)
    assert not torch.allclose(head.embed(rising), head.embed(rising.flip(1)))
    assert head.embed(rising[:, :1]).isfinite().all()


def test_freezing_it_whole_points_to_the_descriptor():
    with pytest.raises(UserError, match="swift-svm"):
        FrozenBackbone("swiftnet", 56, None)
