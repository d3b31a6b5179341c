"""Classic machine learning on a C++ core: fast, right by default, interpretable."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from classica.runtime import threads as _threads  # noqa: F401 (registers with threadpoolctl)

__version__ = "0.1.0"

# Each public name, under the module that is imported on its first use.
_EXPORTS = {
    "cluster.comparison": ["compare_k"],
    "cluster.density": ["DBSCAN"],
    "cluster.hdbscan": ["HDBSCAN"],
    "cluster.kmeans": ["KMeans", "MiniBatchKMeans"],
    "decomposition.pca": ["PCA"],
    "ensemble.adaboost": ["AdaBoostClassifier"],
    "ensemble.boosting": ["GradientBoostingClassifier", "GradientBoostingRegressor"],
    "ensemble.forest": [
        "ExtraTreesClassifier",
        "ExtraTreesRegressor",
        "RandomForestClassifier",
        "RandomForestRegressor",
    ],
    "errors": ["DamagedFileError", "NewerFormatError", "SeparationWarning", "UnseenLevelWarning"],
    "linear.gam.estimators": ["GAM", "GAMClassifier"],
    "linear.glm.estimator": ["GLM"],
    "linear.lasso": ["ElasticNet", "Lasso", "lasso_path"],
    "linear.lasso_cv": ["ElasticNetCV", "LassoCV"],
    "linear.logistic": ["LogisticRegression"],
    "linear.logistic_cv": ["LogisticRegressionCV"],
    "linear.regression": ["LinearRegression"],
    "linear.ridge": ["Ridge", "RidgeCV"],
    "model": ["load"],
    "neighbors.nearest": ["KDTree", "NearestNeighbors"],
    "neighbors.predictors": ["KNeighborsClassifier", "KNeighborsRegressor"],
    "neural.dbn": ["DeepBeliefNetwork"],
    "neural.rbm": ["BernoulliRBM", "GaussianRBM"],
    "neural.supervised": ["DBNClassifier", "DBNRegressor"],
    "runtime.config": ["get_include", "show_config"],
    "svm.linear": ["LinearSVC", "LinearSVR"],
    "svm.sgd": ["SGDClassifier", "SGDRegressor"],
    "svm.svc": ["SVC"],
    "svm.svr": ["SVR"],
    "tree.decision": ["DecisionTreeClassifier", "DecisionTreeRegressor"],
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names}
_MODULES = ["capi", "distributed", "explain", "plot"]
__all__ = sorted(_HOMES)

if TYPE_CHECKING:
    from classica import capi as capi
    from classica import distributed as distributed
    from classica import explain as explain
    from classica import plot as plot
    from classica.cluster.comparison import compare_k as compare_k
    from classica.cluster.density import DBSCAN as DBSCAN
    from classica.cluster.hdbscan import HDBSCAN as HDBSCAN
    from classica.cluster.kmeans import KMeans as KMeans
    from classica.cluster.kmeans import MiniBatchKMeans as MiniBatchKMeans
    from classica.decomposition.pca import PCA as PCA
    from classica.ensemble.adaboost import AdaBoostClassifier as AdaBoostClassifier
    from classica.ensemble.boosting import GradientBoostingClassifier as GradientBoostingClassifier
    from classica.ensemble.boosting import GradientBoostingRegressor as GradientBoostingRegressor
    from classica.ensemble.forest import ExtraTreesClassifier as ExtraTreesClassifier
    from classica.ensemble.forest import ExtraTreesRegressor as ExtraTreesRegressor
    from classica.ensemble.forest import RandomForestClassifier as RandomForestClassifier
    from classica.ensemble.forest import RandomForestRegressor as RandomForestRegressor
    from classica.errors import DamagedFileError as DamagedFileError
    from classica.errors import NewerFormatError as NewerFormatError
    from classica.errors import SeparationWarning as SeparationWarning
    from classica.errors import UnseenLevelWarning as UnseenLevelWarning
    from classica.linear.gam.estimators import GAM as GAM
    from classica.linear.gam.estimators import GAMClassifier as GAMClassifier
    from classica.linear.glm.estimator import GLM as GLM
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
    from classica.runtime.config import get_include as get_include
    from classica.runtime.config import show_config as show_config
    from classica.svm.linear import LinearSVC as LinearSVC
    from classica.svm.linear import LinearSVR as LinearSVR
    from classica.svm.sgd import SGDClassifier as SGDClassifier
    from classica.svm.sgd import SGDRegressor as SGDRegressor
    from classica.svm.svc import SVC as SVC
    from classica.svm.svr import SVR as SVR
    from classica.tree.decision import DecisionTreeClassifier as DecisionTreeClassifier
    from classica.tree.decision import DecisionTreeRegressor as DecisionTreeRegressor


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"classica.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'classica' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"classica.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, *_MODULES]
