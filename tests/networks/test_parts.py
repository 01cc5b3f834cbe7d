import pytest
import torch

from facefold.networks.augment import augment
from facefold.networks.averaging import MovingAverage
from facefold.networks.backbone import Backbone
from facefold.networks.heads import Network, OwnNetwork
from facefold.networks.layers import evaluating, freeze, rate_factors
from facefold.networks.muon import orthogonalise
from facefold.networks.optimisers import learning_rate
from facefold.settings.recipe import Model
from facefold.settings.training import Augment, Training


def test_all_frames_of_a_clip_get_one_augmentation():
    torch.manual_seed(0)
    clips = torch.rand(1, 1, 1, 16, 16).expand(4, 3, 1, 16, 16)
    changed = augment(clips, Augment(erase=0.5))
    torch.testing.assert_close(changed[:, 0], changed[:, 2])
    assert not torch.allclose(changed[0], changed[1])


@pytest.mark.parametrize("shape", [(16, 144), (40, 12)])
def test_muon_flattens_the_spectrum(shape):
    torch.manual_seed(0)
    matrix = torch.randn(2, *shape) * torch.logspace(-1, 0, shape[1])
    singular = torch.linalg.svdvals(orthogonalise(matrix))
    assert 0.6 < singular.min() <= singular.max() < 1.25


def test_the_cosine_schedule_is_torchs():
    optimiser = torch.optim.SGD([torch.zeros(1)], 0.1)
    theirs = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, 10)
    for step in range(10):
        ours = learning_rate(Training(schedule="cosine", learning_rate=0.1), step / 10)
        assert ours == pytest.approx(theirs.get_last_lr()[0])
        optimiser.step()
        theirs.step()


@pytest.mark.parametrize(
    ("name", "layers", "expected"),
    [
        ("test_resnet", 2, {"conv1", "bn1", "layer1"}),
        ("test_resnet", ["layer2.0"], {"layer2"}),
        ("test_vit", 1, {"cls_token", "pos_embed", "patch_embed"}),
    ],
)
def test_a_timm_models_blocks_are_its_stem_and_stages(name, layers, expected):
    backbone = Backbone(name, 32, 1, pretrained=False, weights=None, args={})
    freeze(Network(Model(), backbone, torch.zeros(2, 4), 3), layers)
    frozen = [key for key, each in backbone.network.named_parameters() if not each.requires_grad]
    assert {key.split(".")[0] for key in frozen} == expected


def test_the_blocks_of_a_wrapper_are_those_of_what_it_wraps():
    first, _, last = inner = torch.nn.Sequential(
        torch.nn.Linear(4, 4), torch.nn.ReLU(), torch.nn.Linear(4, 3)
    )
    freeze(OwnNetwork(torch.nn.Sequential(inner), False, 3), 1)
    assert (first.bias.requires_grad, last.bias.requires_grad) == (False, True)


def test_each_earlier_block_learns_more_slowly():
    backbone = Backbone("test_vit", 32, 1, pretrained=False, weights=None, args={"depth": 2})
    network, vit = Network(Model(), backbone, torch.zeros(2, 4), 3), backbone.network
    factors = rate_factors(network, 0.1, 0.5)
    weights = [vit.pos_embed, *(block.mlp.fc1.weight for block in vit.blocks)]
    assert [factors[weight] for weight in weights] == pytest.approx([0.0125, 0.025, 0.05])
    assert set(factors) == set(backbone.parameters())


def test_the_average_follows_weights_and_statistics():
    trained = torch.nn.BatchNorm1d(1)
    average = MovingAverage(trained, 0.75)
    for step, value in ((0, 4.0), (100, 8.0)):
        trained.weight.data.fill_(value)
        trained.running_mean.fill_(value)
        average.update(step)
    assert average.network.weight.item() == average.network.running_mean.item() == 5


@pytest.mark.parametrize(
    ("name", "size", "side"),
    [("test_vit", 40, 48), ("test_convnext", 40, 64), ("test_resnet", 40, 40)],
)
def test_no_size_drops_pixels(name, size, side):
    backbone = Backbone(name, size, 1, pretrained=False, weights=None, args={}).eval()
    images = torch.rand(1, 1, size, size, requires_grad=True)
    backbone(images)[:, ::2].sum().backward()
    assert backbone.side == side
    assert images.grad[..., -1].any()
    assert images.grad[..., -1, :].any()


@pytest.mark.parametrize(
    "name", ["coat_tiny", "crossvit_tiny_240", "test_mambaout", "test_convnext"]
)
def test_timm_pools_its_own_features(name):
    backbone = Backbone(name, 64, 3, pretrained=False, weights=None, args={}, pooled=True).eval()
    images = torch.rand(1, 3, backbone.side, backbone.side)
    with torch.no_grad():
        expected = backbone.network((images - backbone.mean) / backbone.deviation)
        torch.testing.assert_close(backbone(images).flatten(1), expected, atol=1e-4, rtol=1e-3)


def test_a_layer_that_changes_itself_for_evaluation_is_told_when_training_goes_on():
    class Merging(torch.nn.Identity):
        def train(self, mode=True):
            self.is_merged = not mode
            return super().train(mode)

    network = torch.nn.Sequential(Merging(), torch.nn.BatchNorm1d(2).eval())
    with evaluating(network):
        assert network[0].is_merged
    assert not network[0].is_merged
    assert [layer.training for layer in network] == [True, False]
