# Our own recipe for a good accuracy in minutes: a small residual network, trained with Muon.
input:
  size: 48

model:
  name: swiftnet
  args:
    widths: [16, 64, 128, 192]
    depths: [1, 1, 1]
    whiten: true
    silu: true
  dropout: 0.1

training:
  epochs: {count: 12, least_steps: 360, most_samples: 1000000}
  batch: 160
  least_batches: 30 # A small set would otherwise get one step an epoch.
  optimiser: muon
  learning_rate: 0.008
  weight_decay: 0.2
  label_smoothing: 0.1
  views: 4
  augment: {rotation: 12, zoom: 0.12, shift: 0.07, light: 0.2}

clips:
  training.batch: 32
  training.frames: 2 # Two random frames a step; all frames when predicting.
  training.views: 1
