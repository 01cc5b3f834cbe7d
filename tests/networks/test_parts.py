import pytest
import torch

from facefold.networks.augment import augment
from facefold.networks.backbone import Backbone
from facefold.networks.heads import Network, OwnNetwork
from facefold.networks.layers import freeze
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
