"""A scikit-learn pipeline on HOG, tuned inside each fold, on known faces and on new ones.

python examples/pipeline.py PATH    # a data set of face crops, with subjects
"""

import sys

from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import Pipeline

import facefold

data = facefold.load(sys.argv[1], cropped=True)
model = Pipeline([("pca", PCA()), ("lda", LinearDiscriminantAnalysis())])
facefold.evaluate(
    data,
    model,
    ["kfold", "subject-kfold"],
    set={
        "input.descriptor": "hog",
        "input.size": 48,
        "search.sampler": "grid",
        "search.space": {"model.args.pca__n_components": [0.8, 0.95]},  # Shares of the variance.
    },
)
print(facefold.results("evaluations")[["method", "protocol", "tells", "accuracy", "uar"]])
