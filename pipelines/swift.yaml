# Our own recipe for a good accuracy in minutes: a small residual network, trained with Muon.
input:
  size: 48

model:
  name: swiftnet
  args:
    widths: [32, 64, 128, 192]
    depths: [1, 1, 1]
  dropout: 0.1

training:
  epochs: 20
  batch: 256
  optimiser: muon
  learning_rate: 0.008
  weight_decay: 0.1
  label_smoothing: 0.1
  views: 2
  augment: {rotation: 12, zoom: 0.12, shift: 0.07, light: 0.2}
