# Our best method on clips: a linear SVM on the frozen maps of `swift`, as trained on FER+.
# For a clip it sees their mean, spread and peak, and the change from the first and last frames.
input:
  size: 56
  descriptor: swift

model:
  name: svm

search:
  sampler: grid
  space:
    model.C: [0.1, 1, 10]
