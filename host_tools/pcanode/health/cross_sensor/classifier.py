"""Scores candidates with a small neural network, which benchmarks/train_classifier.py trains."""

import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pcanode.model import Floats

WEIGHTS_PATH = Path(__file__).with_name("weights.json")


class Classifier(NamedTuple):
    """A multilayer perceptron with ReLU activations."""

    layers: list[tuple[Floats, Floats]]  # the weights and biases of each

    def score(self, features: Floats) -> Floats:
        """Return the log-odds of a step and of drift, (m, 2), for `features`, (m, f)."""
        for weights, biases in self.layers[:-1]:
            features = np.maximum(features @ weights + biases, 0)
        weights, biases = self.layers[-1]
        return np.asarray(features @ weights + biases)


@cache
def load_classifier(path: Path = WEIGHTS_PATH) -> Classifier:
    layers = json.loads(path.read_text(encoding="utf-8"))
    return Classifier([(np.array(weights), np.array(biases)) for weights, biases in layers])
