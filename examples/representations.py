"""What PCA, an RBM and a deep belief network learn from handwritten digits.

Give the name of a PNG file to save the picture, and not show it.
"""

import sys

import matplotlib.pyplot as plt
from sklearn.datasets import load_digits

import classica as cl

digits = load_digits().data / 16  # 8 x 8 pixels, from 0 to 1
ink = digits > 0.4

pca = cl.PCA(16).fit(digits)
rbm = cl.BernoulliRBM(64, n_iter=60, random_state=0).fit(ink)
dbn = cl.DeepBeliefNetwork((64, 64), random_state=0).fit(ink)

sheets = {
    "Digits": digits,
    "Rebuilt from the components": pca.inverse_transform(pca.transform(digits)).clip(0, 1),
    "Samples of the RBM": rbm.sample(16, noise=False),
    "Samples of the deep belief network": dbn.sample(16, noise=False),
}

figure, axes = plt.subplots(3, 2, figsize=(11, 5.6), layout="constrained")
cl.plot.components(pca, per_line=8, ax=axes[0, 0]).set_title("Principal components")
cl.plot.components(rbm, n=16, per_line=8, ax=axes[0, 1]).set_title("Filters of the RBM")
for ax, (title, rows) in zip(axes[1:].flat, sheets.items(), strict=True):
    cl.plot.images(rows, n=16, per_line=8, ax=ax).set_title(title)

if sys.argv[-1].endswith(".png"):
    figure.savefig(sys.argv[-1], dpi=80)
else:
    plt.show()
