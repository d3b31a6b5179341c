"""Classic machine learning on a C++ core: fast, right by default, interpretable."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from classica.runtime import threads as _threads  # noqa: F401 (registers with threadpoolctl)

__version__ = "0.1.0"

# Each public name, under the module that is imported on its first use.
_EXPORTS = {
    "errors": ["DamagedFileError", "NewerFormatError", "SeparationWarning", "UnseenLevelWarning"],
    "linear.lasso": ["ElasticNet", "Lasso", "lasso_path"],
    "linear.lasso_cv": ["ElasticNetCV", "LassoCV"],
    "linear.logistic": ["LogisticRegression"],
    "linear.logistic_cv": ["LogisticRegressionCV"],
    "linear.regression": ["LinearRegression"],
    "cluster.comparison": ["compare_k"],
    "cluster.density": ["DBSCAN"],
    "cluster.hdbscan": ["HDBSCAN"],
    "cluster.kmeans": ["KMeans", "MiniBatchKMeans"],
    "errors": ["DamagedFileError", "NewerFormatError", "UnseenLevelWarning"],
    "linear.ridge": ["Ridge", "RidgeCV"],
    "model": ["load"],
    "decomposition.pca": ["PCA"],
    "neural.dbn": ["DeepBeliefNetwork"],
    "neural.rbm": ["BernoulliRBM", "GaussianRBM"],
    "neural.supervised": ["DBNClassifier", "DBNRegressor"],
    "neighbors.nearest": ["KDTree", "NearestNeighbors"],
    "neighbors.predictors": ["KNeighborsClassifier", "KNeighborsRegressor"],
    "runtime.config": ["show_config"],
    "tree.decision": ["DecisionTreeClassifier", "DecisionTreeRegressor"],
    "ensemble.forest": [
        "ExtraTreesClassifier",
        "ExtraTreesRegressor",
        "RandomForestClassifier",
        "RandomForestRegressor",
    ],
    "svm.linear": ["LinearSVC", "LinearSVR"],
    "svm.sgd": ["SGDClassifier", "SGDRegressor"],
    "svm.svc": ["SVC"],
    "svm.svr": ["SVR"],
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = sorted(_HOMES)

if TYPE_CHECKING:
    from classica.ensemble.forest import *  # noqa: F403
    from classica.cluster.comparison import compare_k as compare_k
    from classica.cluster.density import DBSCAN as DBSCAN
    from classica.cluster.hdbscan import HDBSCAN as HDBSCAN
    from classica.cluster.kmeans import KMeans as KMeans
    from classica.cluster.kmeans import MiniBatchKMeans as MiniBatchKMeans
    from classica.decomposition.pca import PCA as PCA
    from classica.errors import *  # noqa: F403
    from classica.linear.lasso import ElasticNet as ElasticNet
    from classica.linear.lasso import Lasso as Lasso
    from classica.linear.lasso import lasso_path as lasso_path
    from classica.linear.lasso_cv import ElasticNetCV as ElasticNetCV
    from classica.linear.lasso_cv import LassoCV as LassoCV
    from classica.linear.logistic import LogisticRegression as LogisticRegression
    from classica.linear.logistic_cv import LogisticRegressionCV as LogisticRegressionCV
    from classica.linear.regression import LinearRegression as LinearRegression
    from classica.linear.ridge import Ridge as Ridge
    from classica.linear.ridge import RidgeCV as RidgeCV
    from classica.model import load as load
    from classica.neighbors.nearest import KDTree as KDTree
    from classica.neighbors.nearest import NearestNeighbors as NearestNeighbors
    from classica.neighbors.predictors import KNeighborsClassifier as KNeighborsClassifier
    from classica.neighbors.predictors import KNeighborsRegressor as KNeighborsRegressor
    from classica.neural.dbn import DeepBeliefNetwork as DeepBeliefNetwork
    from classica.neural.rbm import BernoulliRBM as BernoulliRBM
    from classica.neural.rbm import GaussianRBM as GaussianRBM
    from classica.neural.supervised import DBNClassifier as DBNClassifier
    from classica.neural.supervised import DBNRegressor as DBNRegressor
    from classica.runtime.config import show_config as show_config
    from classica.tree.decision import *  # noqa: F403
    from classica.svm.linear import *  # noqa: F403
    from classica.svm.sgd import *  # noqa: F403
    from classica.svm.svc import *  # noqa: F403
    from classica.svm.svr import *  # noqa: F403


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'classica' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"classica.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
