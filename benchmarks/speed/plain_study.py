"""A whole study's baseline: HOG with an SVM under k-fold and by person, as commonly written."""

import sys
from pathlib import Path

import cv2
import mlflow
import numpy as np
import pandas as pd
from skimage.feature import hog
from sklearn.metrics import ConfusionMatrixDisplay
from sklearn.model_selection import GridSearchCV, GroupKFold, StratifiedKFold, cross_val_predict
from sklearn.svm import SVC

folder = Path(sys.argv[1])
table = pd.read_csv(folder / "labels.csv")
images = [cv2.imread(str(folder / path), cv2.IMREAD_GRAYSCALE) for path in table["path"]]
values = np.array([hog(cv2.equalizeHist(image), 9, (8, 8), (2, 2)) for image in images])
labels = table["label"].to_numpy(str)
search = GridSearchCV(SVC(kernel="linear"), {"C": [0.01, 0.1, 1, 10]}, cv=3)
mlflow.set_tracking_uri("sqlite:///plain.db")
for folds, groups in ((StratifiedKFold(shuffle=True), None), (GroupKFold(), table["subject"])):
    with mlflow.start_run():
        predicted = cross_val_predict(search, values, labels, groups=groups, cv=folds, n_jobs=-1)
        mlflow.log_metric("accuracy", (predicted == labels).mean())
        matrix = ConfusionMatrixDisplay.from_predictions(labels, predicted)
        mlflow.log_figure(matrix.figure_, "confusion.png")
