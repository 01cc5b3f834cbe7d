# A small ConvNet, with a budget that lets two cores compare the samplers. See docs/results.md.
input: {size: 32, equalise: true, probes: 0}

model:
  name: convnet
  args: {widths: [16, 32, 64, 128]}
  grid: 2

training: {epochs: 3, steps: 150, batch: 64, learning_rate: 0.003, validation_limit: 2000}

search:
  trials: 20
  space:
    training.learning_rate: {low: 1.0e-5, high: 0.1, log: true}
    training.weight_decay: {low: 1.0e-4, high: 1.0, log: true}
    training.label_smoothing: {low: 0.0, high: 0.3}
    model.dropout: {low: 0.0, high: 0.6}
  proxy: {training.epochs: 2, training.steps: 50, training.validation_limit: 1000}
