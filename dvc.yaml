# The pipeline. What runs is listed in params.yaml, and how in pipelines/.
stages:
  plan:
    desc: Check the settings, and hash the code and weights that each later stage uses
    cmd: facefold stage plan
    always_changed: true
    outs:
      - data/plan

  generate:
    foreach: ${generated}
    do:
      desc: Draw a synthetic data set
      cmd: facefold stage generate ${key}
      deps:
        - data/plan/generate.json
      params:
        - generated.${key}
      outs:
        - data/raw/${key}

  faces:
    foreach: ${datasets}
    do:
      desc: Read, detect, align and crop
      cmd: facefold stage faces ${key}
      deps:
        - data/plan/faces/${key}.json
        - data/raw/${key}
      params:
        - datasets.${key}
      outs:
        - data/faces/${key}

  audit:
    foreach: ${datasets}
    do:
      desc: Find copies, blanks, conflicting labels and leaks
      cmd: facefold stage audit ${key}
      deps:
        - data/plan/audit.json
        - data/faces/${key}
      outs:
        - data/audit/${key}

  features:
    foreach: ${datasets}
    do:
      desc: Compute each input once, for every experiment that takes it
      cmd: facefold stage features ${key}
      deps:
        - data/plan/features/${key}.json
        - data/faces/${key}
      outs:
        - data/features/${key}:
            persist: true

  evaluate:
    foreach: ${experiments}
    do:
      desc: Train the fits that are not kept yet, then score them
      cmd: facefold stage evaluate ${key}
      deps:
        - data/plan/evaluate/${key}.json
        - data/faces/${item.dataset}
        - data/audit/${item.dataset}
        - data/features/${item.dataset}/${key}.json
      params:
        - experiments.${key}
        - pipelines/${item.method}.yaml:
      outs:
        - results/${key}
        - data/fits/${key}:
            persist: true

  cross:
    foreach: ${cross}
    do:
      desc: The same, across data sets
      cmd: facefold stage evaluate ${key}
      deps:
        - data/plan/evaluate/${key}.json
        - data/faces
        - data/audit
      params:
        - cross.${key}
        - pipelines/${item.method}.yaml:
      outs:
        - results/${key}
        - data/fits/${key}:
            persist: true

  export:
    foreach: ${exports}
    do:
      desc: Fit the final model, and write its bundle
      cmd: facefold stage export ${key}
      deps:
        - data/plan/export.json
        - results/${key}
      params:
        - exports.${key}
      outs:
        - bundles/${key}:
            persist: true # Or DVC would delete a model card that was edited.

  report:
    desc: Compare the records
    cmd: facefold stage report
    deps:
      - data/plan/report.json
      - results
    params:
      - experiments
      - cross
      - report
    outs:
      - report/report.html
      - report/accuracy.csv
      - report/confusion.csv
      - report/curves.csv
      - report/search.csv
      - report/vega
    metrics:
      - report/metrics.json:
          cache: false

  publish:
    desc: Log what MLflow lacks, and print the comparison
    cmd: facefold stage publish
    always_changed: true
    deps:
      - report/report.html

plots:
  - accuracy:
      template: report/vega/intervals.json
      title: Accuracy, with its 95% interval
      x: accuracy
      y: {report/accuracy.csv: result}
  - confusion:
      template: report/vega/matrix.json
      title: Confusion of each data set's leading result
      x: predicted
      y: {report/confusion.csv: label}
  - curves:
      template: report/vega/lines.json
      title: Validation accuracy while training
      x: epoch
      y: {report/curves.csv: validation_accuracy}
  - search:
      template: report/vega/lines.json
      title: Best validation score so far
      x: trials
      y: {report/search.csv: best_so_far}
