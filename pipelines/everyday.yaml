# The model that facefold ships: `swift`'s network on the FER+ votes. docs/results.md rebuilds it.
classes: [anger, disgust, fear, happiness, sadness, surprise, neutral]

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
  epochs: {count: 26, least_steps: 360, most_samples: 2000000}
  batch: 192
  optimiser: muon
  learning_rate: 0.007
  weight_decay: 0.15
  votes: true
  # Other detectors and data sets crop much looser or tighter than FER-2013.
  augment: {rotation: 12, zoom: 0.18, shift: 0.07, light: 0.3, erase: 0.15}
