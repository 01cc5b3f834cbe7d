# `swift` with eight times the work: three networks, each trained for longer, and random erasing.
input:
  size: 48

model:
  name: swiftnet
  args:
    widths: [16, 64, 128, 192]
    depths: [1, 1, 1]
    whiten: true
    silu: true
  members: 3
  dropout: 0.1

training:
  epochs: {count: 33, least_steps: 360, most_samples: 2000000}
  batch: 192
  least_batches: 30 # A small set would otherwise get one step an epoch.
  optimiser: muon
  learning_rate: 0.007
  weight_decay: 0.15
  label_smoothing: 0.1
  views: 4
  augment: {rotation: 12, zoom: 0.12, shift: 0.07, light: 0.2, erase: 0.2}

clips:
  training.batch: 32
  training.frames: 2 # Two random frames a step; all frames when predicting.
  training.views: 2
