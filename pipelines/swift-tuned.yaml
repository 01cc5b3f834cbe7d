# The shipped model, trained on FER+, fine-tuned end to end: our network for small sets and clips.
input:
  size: 56

model:
  name: swiftnet
  pretrained: true
  grid: 3 # Keeps where in the face a feature lies.

training:
  epochs: {count: 6, least_steps: 150, most_samples: 1000000}
  batch: 32
  least_batches: 10
  optimiser: muon
  learning_rate: 0.001
  weight_decay: 0.1
  label_smoothing: 0.1
  views: 2
  augment: {rotation: 12, zoom: 0.12, shift: 0.07, light: 0.3, erase: 0.2}

clips:
  model.temporal: moments
  training.frames: 4 # Four random frames a step; all frames when predicting.
