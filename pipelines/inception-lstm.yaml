# Inception V3's feature maps, batch normalisation, an LSTM and a dense layer.
# The sequence is a clip's frames, or the eight rows of a still's map.
paper: >-
  Purakkadavath and Chacko, Human-Computer Interaction through Hybrid Inception V3 and LSTM
  based Facial Emotion Recognition, doi:10.70389/PJS.100213

# The paper leaves out disgust:
# classes: [anger, fear, happiness, sadness, surprise, neutral]

input:
  size: 299
  grey: false
  probes: 64 # Each stressed sample costs five more passes through the backbone.

model:
  name: inception_v3.tv_in1k
  pretrained: true
  frozen: true # Its maps are computed once. `false` trains it end to end, which wants a GPU.
  temporal: lstm # Or bilstm, or mean.
  hidden: 128
  dropout: 0.2

training:
  epochs: {count: 40, least_steps: 600, most_samples: 2000000}
  batch: 16
  learning_rate: 0.001
  schedule: constant
  balance: oversample # Inside the training fold only.
  auxiliary: 0.4 # The weight of Inception's auxiliary loss, when it is not frozen.
  augment: {mirror: false, rotation: 0, zoom: 0, shift: 0, light: 0}
