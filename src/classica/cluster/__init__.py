"""Clustering: k-means, HDBSCAN and DBSCAN."""
