"""Features that tell the expression but not the subject: python examples/adversarial.py PATH"""

import sys

import pytorch_lightning as pl
from torch import nn, optim
from torch.nn.functional import cross_entropy

import facefold
from facefold.networks.encoders import convnet


class Adversarial(pl.LightningModule):
    def __init__(self, channels, classes, subjects, weight=0.1):
        super().__init__()
        self.encoder = nn.Sequential(convnet(channels), nn.AdaptiveAvgPool2d(3), nn.Flatten())
        self.expression, self.identity = nn.Linear(1152, classes), nn.Linear(1152, subjects)
        self.weight = weight

    def forward(self, images):
        return self.expression(self.encoder(images))

    def training_step(self, batch):
        images, labels, columns = batch
        features = self.encoder(images)
        # The same values with the gradient reversed: the encoder unlearns what `identity` learns.
        opposed = features.detach() - self.weight * (features - features.detach())
        identity = cross_entropy(self.identity(opposed), columns["subject"])
        return cross_entropy(self.expression(features), labels) + identity

    def configure_optimizers(self):
        return optim.AdamW(self.parameters(), lr=1e-3)


data = facefold.load(sys.argv[1], cropped=True)
settings = {"input.size": 48, "training.batch": 16, "training.columns": ["subject"]}
settings["clips.training.frames"] = 2  # Of each clip in a step; all when predicting.
(record,) = facefold.evaluate(data, Adversarial, ["subject-kfold"], set=settings)
print(f"{record.metrics['accuracy']:.1%} on new faces")
