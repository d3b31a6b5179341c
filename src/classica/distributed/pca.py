"""Principal components, from the merged cross-products of the partitions."""

from typing import Any

from classica._core import Context
from classica.decomposition.pca import PCA
from classica.distributed.batches import batches_of
from classica.distributed.dataset import read_dataset
from classica.linear.matrix.gram import Gram


def fit_pca(model: PCA, X: Any, y: Any, weights: Any) -> None:
    if model.svd_solver not in ("auto", "covariance_eigh"):
        raise ValueError("On partitions, PCA needs svd_solver='auto' or 'covariance_eigh'.")
    data = read_dataset(model, X, batches_of(X, None, weights, {}))
    gram = data.chunks.reduce(lambda chunk: Gram.of_table(chunk.table, Context(1)))
    model._fit_gram(gram, data.n_rows)
