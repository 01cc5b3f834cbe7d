"""A training loop of one's own, on facefold's crops and folds. Its predictions join the report.

python examples/own_loop.py PATH    # a data set of face crops, with subjects
facefold report
"""

import sys

import pandas as pd
import torch

import facefold

data = facefold.load(sys.argv[1], cropped=True)
inputs = torch.tensor(data.features("hog", size=48))
codes, labels = data.manifest["label"].factorize()
targets = torch.tensor(codes)

tables = []
for fold in data.folds("subject-kfold"):
    torch.manual_seed(0)
    network = torch.nn.Linear(inputs.shape[1], len(labels))
    optimiser = torch.optim.Adam(network.parameters(), 0.01)
    for _ in range(200):
        optimiser.zero_grad()
        logits = network(inputs[fold.train])
        torch.nn.functional.cross_entropy(logits, targets[fold.train]).backward()
        optimiser.step()
    probabilities = network(inputs[fold.test]).softmax(1).detach().numpy()
    table = pd.DataFrame(probabilities, columns=labels)
    tables.append(table.assign(id=data.manifest["id"].to_numpy()[fold.test], fold=fold.name))

print(*facefold.evaluate(data, predictions=pd.concat(tables), name="own-loop"))
