# `swift` with four times the work: two networks, each trained twice as long, and random erasing.
input:
  size: 48

model:
  name: swiftnet
  args:
    widths: [32, 64, 128, 192]
    depths: [1, 1, 1]
    whiten: true
  members: 2
  dropout: 0.1

training:
  epochs: 40
  batch: 128
  optimiser: muon
  learning_rate: 0.006
  weight_decay: 0.1
  label_smoothing: 0.1
  views: 4
  augment: {rotation: 12, zoom: 0.12, shift: 0.07, light: 0.2, erase: 0.3}

clips:
  training.batch: 32
  training.frames: 2 # Two random frames a step; all frames when predicting.
  training.views: 2
