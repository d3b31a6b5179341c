"""Decision trees, and the tree structure that forests and boosting share."""
