# A small ConvNet, with a budget that lets two cores compare the samplers. See docs/results.md.
input: {size: 48, frames: 4, equalise: true, probes: 0}

model:
  name: convnet
  args: {widths: [16, 32, 64, 128]}
  grid: 3

training: {epochs: 3, steps: 150, batch: 64, learning_rate: 0.001, validation_limit: 2000}

search:
  trials: 20
  proxy: {training.epochs: 2, training.steps: 15, training.validation_limit: 600}

clips:
  training.epochs: 3
  training.steps: 80
  training.batch: 32
  training.frames: 2
  search.proxy.training.steps: 12
