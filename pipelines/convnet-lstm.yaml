# The plain convolutional network, with an LSTM over a clip's frames or a still's rows.
paper: >-
  Pranathi et al. 2022, Video-based emotion sensing and recognition using convolutional
  neural network based kinetic gas molecule optimization, Acta IMEKO 11(2)

input:
  size: 80
  equalise: true

model:
  name: convnet
  args:
    widths: [16, 32, 64, 128]
  temporal: lstm
  hidden: 128

training:
  epochs: {count: 20, least_steps: 600, most_samples: 1000000}
  batch: auto # 64, or down to 16 on a small set.
  learning_rate: 0.003

search:
  sampler: none # Or kgmo-guided, tpe and others: they search the learning rate.
  trials: 20
  proxy: # What a trial changes, to be cheap.
    training.epochs: 3
    training.steps: 30
    training.validation_limit: 1000

clips:
  training.batch: 32
  model.grid: 2
