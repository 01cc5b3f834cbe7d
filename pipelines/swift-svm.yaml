# Our best method on clips: a linear SVM on the frozen maps of the shipped model, trained on FER+.
# For a clip it sees their mean, spread and peak, and the change from the first and last frames.
input:
  size: 80 # Each face is seen at 56 as well. A size of 56 or less does a third of the work.
  descriptor: swift

model:
  name: svm

search:
  sampler: grid
  space:
    model.C: [0.1, 1, 10]
