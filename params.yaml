# What `dvc repro` runs. `facefold add PATH` fills these sections; docs/workflow.md lists every key.

# Synthetic sets of drawn faces. They show the machinery, and rank nothing.
generated:
  demo: {people: 10, takes: 3}
  demo-clips: {people: 6, takes: 4, frames: 6}

# Each is a folder in data/raw. The detector is viola-jones, yunet, dlib, or none for face crops.
datasets:
  demo: {detector: none}
  demo-clips: {detector: none, frames: 3}

# A method is a recipe in pipelines/, and `set` changes it for one experiment.
experiments:
  demo-hog-svm:
    dataset: demo
    method: hog-svm
    protocols: [holdout, kfold, subject-kfold, loso]
  demo-lbp-svm:
    dataset: demo
    method: lbp-svm
    protocols: [holdout, kfold, subject-kfold, loso]
  demo-convnet:
    dataset: demo
    method: convnet
    protocols: [holdout, subject-kfold]
    threads: 2
    set:
      input: {size: 48, equalise: false}
      model: {grid: 3}
      training: {batch: 16, epochs: 25, augment: {rotation: 3, zoom: 0.03, shift: 0.02, light: 0.1}}
  demo-convnet-random:
    dataset: demo
    method: convnet
    protocols: [holdout]
    threads: 2
    set:
      input: {size: 48, equalise: false}
      model: {grid: 3}
      training: {batch: 16, epochs: 25, augment: {rotation: 3, zoom: 0.03, shift: 0.02, light: 0.1}}
      search: {sampler: random, trials: 12, proxy: {training.steps: 20}}
  demo-convnet-tpe:
    dataset: demo
    method: convnet
    protocols: [holdout]
    threads: 2
    set:
      input: {size: 48, equalise: false}
      model: {grid: 3}
      training: {batch: 16, epochs: 25, augment: {rotation: 3, zoom: 0.03, shift: 0.02, light: 0.1}}
      search: {sampler: tpe, trials: 12, proxy: {training.steps: 20}}
  demo-convnet-kgmo:
    dataset: demo
    method: convnet
    protocols: [holdout]
    threads: 2
    set:
      input: {size: 48, equalise: false}
      model: {grid: 3}
      training: {batch: 16, epochs: 25, augment: {rotation: 3, zoom: 0.03, shift: 0.02, light: 0.1}}
      search: {sampler: kgmo, trials: 12, proxy: {training.steps: 20}}
  demo-clips-convnet-lstm:
    dataset: demo-clips
    method: convnet-lstm
    protocols: [holdout]
    threads: 2
    set:
      input: {size: 48, equalise: false}
      model: {grid: 3}
      training: {batch: 8, epochs: 40, augment: {rotation: 3, zoom: 0.03, shift: 0.02, light: 0.1}}

# Experiments as above, on a list of data sets, or with others to `test` on.
cross: {}

# Experiments whose final model becomes a bundle in bundles/, as `demo-hog-svm: {}`.
exports: {}

# Faces in the report: auto shows them except for restricted data sets, and never sends them to a
# remote MLflow server. The other choices are always and never.
report:
  faces: auto
  metric: accuracy # What is shown, ranked and tested; or uar, macro_f1.
