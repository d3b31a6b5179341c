"""Does pretraining help? Accuracy on Fashion-MNIST's test set: python -m benchmarks.pretraining"""

from collections import defaultdict

import numpy as np

import classica as cl
from benchmarks.datasets import read_fashion

SEEDS = range(3)
LABELS = (100, 1_000, 60_000)


def main() -> None:
    (X, y), test = read_fashion("train"), read_fashion("t10k")
    accuracies = defaultdict(list)
    for seed in SEEDS:
        # The pretraining that DBNClassifier would do, but on all the images.
        stack = cl.DeepBeliefNetwork(algorithm="cd", momentum=0.9, random_state=seed).fit(X)
        for count in LABELS:
            rows = np.random.default_rng(seed).permutation(len(X))[:count]
            for start in (stack, None):
                model = cl.DBNClassifier(pretrain=start is not None, random_state=seed)
                accuracy = model.fit(X[rows], y[rows], pretrained=start).score(*test)
                accuracies[count, "pretrained" if start else "random"].append(100 * accuracy)
    for (count, name), found in accuracies.items():
        spread = f"{min(found):.1f} to {max(found):.1f}"
        print(f"{count:6,} labels, {name:10}: {np.mean(found):.1f}% ({spread})")


if __name__ == "__main__":
    main()
