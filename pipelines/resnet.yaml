# ResNet-18 from ImageNet, fine-tuned. Any timm name works in its place.
paper: >-
  Pranathi et al. 2022, Video-based emotion sensing and recognition using convolutional
  neural network based kinetic gas molecule optimization, Acta IMEKO 11(2)

input:
  size: 80
  equalise: true

model:
  name: resnet18.a1_in1k
  pretrained: true # From the model hub; or name a folder in `weights`.

training:
  epochs: {count: 10, least_steps: 150, most_samples: 1000000}
  batch: auto # 64, or down to 16 on a small set.
  learning_rate: 0.001

search:
  sampler: none # Or kgmo-guided, tpe and others: they search the learning rate.
  trials: 20
  proxy: # What a trial changes, to be cheap.
    training.epochs: 3
    training.steps: 30
    training.validation_limit: 1000

clips:
  training.batch: 32
  training.frames: 2 # Two random frames a step; all frames when predicting.
