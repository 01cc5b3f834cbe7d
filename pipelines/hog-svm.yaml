# Histograms of oriented gradients with a linear SVM: 34,596 values at 256x256.
paper: A Study of Human Emotion Recognition Methods Based on Digital Image Analysis

input:
  size: 256 # Smaller images are not enlarged.
  equalise: true
  descriptor: hog

model:
  name: svm

search:
  sampler: grid
  space:
    model.C: [0.01, 0.1, 1, 10]

# The paper has no clips. We average the descriptors of eight small frames.
clips:
  input.size: 80
