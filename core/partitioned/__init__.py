"""Rows that stay in the partitions of a Dask collection."""
