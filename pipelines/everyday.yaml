# The model that facefold ships: `swift`'s network on the FER+ votes. docs/prediction.md rebuilds it.
classes: [anger, disgust, fear, happiness, sadness, surprise, neutral]

input:
  size: 48

model:
  name: swiftnet
  dropout: 0.1

training:
  epochs: 28
  batch: 128
  optimiser: muon
  learning_rate: 0.006
  weight_decay: 0.1
  votes: true
  # Other detectors and data sets crop much looser or tighter than FER-2013.
  augment: {rotation: 14, zoom: 0.24, shift: 0.07, light: 0.3, erase: 0.2}
