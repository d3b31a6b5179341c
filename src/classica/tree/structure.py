"""One fitted tree: the core's arrays, and scikit-learn's view of them."""

from dataclasses import dataclass, field

import numpy as np
from scipy import sparse

from classica._core import trees as core
from classica.state import saveable

# The bits of a node's `test`, as in cpp/core/tree/tree.h.
MISSING_RIGHT, CATEGORICAL, LISTED, SAW_MISSING = 1, 2, 4, 8
FLAG_BITS = 4

_NO_VALUES = np.empty(0)
_NO_SETS = np.empty(0, np.uint32)


@saveable
@dataclass(eq=False, repr=False)
class Tree:
    """Nodes are numbered from the root, 0, and children follow their parent."""

    width: int  # the numbers in a leaf's prediction: classes or outputs
    by_class: bool
    nodes: np.ndarray
    stats: np.ndarray
    loss: float
    values: np.ndarray = field(default_factory=lambda: _NO_VALUES)
    sets: np.ndarray = field(default_factory=lambda: _NO_SETS)
    n_rows: np.ndarray | None = None
    drawn_targets: np.ndarray | None = None

    def __post_init__(self) -> None:
        # The core checks these once, and then trusts them.
        self.nodes.flags.writeable = self.sets.flags.writeable = False

    def __repr__(self) -> str:
        return f"<Tree of {self.n_leaves} leaves, depth {self.max_depth}>"

    @property
    def node_count(self) -> int:
        return len(self.nodes)

    @property
    def n_leaves(self) -> int:
        return (self.node_count + 1) // 2

    @property
    def depths(self) -> np.ndarray:
        return core.depths(self.nodes)

    @property
    def max_depth(self) -> int:
        return int(self.depths.max())

    @property
    def is_leaf(self) -> np.ndarray:
        return self.nodes["child"] == 0

    @property
    def is_categorical(self) -> np.ndarray:
        return self.nodes["test"] & CATEGORICAL > 0

    @property
    def children_left(self) -> np.ndarray:
        return np.where(self.is_leaf, -1, np.arange(self.node_count) + self.nodes["child"])

    @property
    def children_right(self) -> np.ndarray:
        return self.children_left + ~self.is_leaf

    @property
    def feature(self) -> np.ndarray:
        return np.where(self.is_leaf, -2, (self.nodes["test"] >> FLAG_BITS).astype(np.intp) - 1)

    @property
    def threshold(self) -> np.ndarray:
        """A row goes left if its value is at most this. NaN for a categorical split."""
        return np.select([self.is_leaf, self.is_categorical], [-2, np.nan], self.nodes["value"])

    @property
    def missing_go_to_left(self) -> np.ndarray:
        """For numeric splits. A categorical split treats missing as one more level."""
        return (self.nodes["test"] & MISSING_RIGHT == 0) & ~self.is_leaf

    @property
    def weighted_n_node_samples(self) -> np.ndarray:
        return self.stats["weight"].astype(np.float64)

    @property
    def n_node_samples(self) -> np.ndarray:
        if self.n_rows is None:
            raise AttributeError("An ensemble's trees keep only weighted_n_node_samples.")
        return self.n_rows.astype(np.intp)

    @property
    def impurity(self) -> np.ndarray:
        shares = core.subtree_sums(self.nodes, self.stats["loss_share"])
        return shares * self.loss / self.weighted_n_node_samples

    @property
    def predictions(self) -> np.ndarray:
        """Nodes by width. A split has the weighted mean of its leaves."""
        leaves = np.flatnonzero(self.is_leaf)
        held = self.nodes["value"][leaves]
        own = np.zeros((self.node_count, self.width))
        if self.width == 1:
            own[leaves, 0] = held
        else:
            rows = held.astype(np.intp)
            own[leaves[rows < 0], -1 - rows[rows < 0]] = 1
            own[leaves[rows >= 0]] = self.values.reshape(-1, self.width)[rows[rows >= 0]]
        weights = (self.weighted_n_node_samples * self.is_leaf)[:, None]
        means = core.subtree_sums(self.nodes, own * weights) / core.subtree_sums(
            self.nodes, weights
        )
        means[leaves] = own[leaves]
        return means

    @property
    def value(self) -> np.ndarray:
        """The predictions as nodes by outputs by classes."""
        return np.expand_dims(self.predictions, 1 if self.by_class else 2)

    def right_levels(self, node: int, n_levels: int) -> np.ndarray:
        """The codes that a categorical split sends right; `n_levels` is the code for missing."""
        words = self.sets[self.nodes["value"][node].view(np.uint64) :]
        if self.nodes["test"][node] & LISTED:
            return words[1 : 1 + words[0]]
        codes = np.arange(n_levels + 1)
        return codes[words[codes // 32] >> codes % 32 & 1 == 1]

    def gains(self, n_features: int) -> np.ndarray:
        """For each feature, the loss that its splits remove, as a share of `loss`."""
        cells = self.nodes["test"] >> FLAG_BITS
        return np.bincount(cells, self.stats["loss_share"], n_features + 1)[1:]

    def paths_to(self, leaves: np.ndarray) -> sparse.csr_matrix:
        """A row for each of the leaves, which marks the nodes from the root down to it."""
        splits = np.flatnonzero(~self.is_leaf)
        parents = np.full(self.node_count, -1)
        parents[self.children_left[splits]] = parents[self.children_right[splits]] = splits
        starts = np.concatenate([[0], np.cumsum(self.depths[leaves] + 1)])
        marked = np.empty(starts[-1], np.intp)
        nodes, places = leaves, starts[1:] - 1
        while len(nodes):
            marked[places] = nodes
            below_root = nodes > 0
            nodes, places = parents[nodes[below_root]], places[below_root] - 1
        shape = (len(leaves), self.node_count)
        return sparse.csr_matrix((np.ones_like(marked), marked, starts), shape=shape)

    def _check_state(self) -> None:
        by_node = [a for a in (self.stats, self.n_rows, self.drawn_targets) if a is not None]
        if self.nodes.ndim != 1 or any(array.shape != self.nodes.shape for array in by_node):
            raise ValueError("a tree's arrays differ in length")
        if self.nodes.dtype != core.NODE or self.stats.dtype != core.NODE_STATS:
            raise ValueError("a tree's arrays have the wrong type")
        self.__post_init__()
