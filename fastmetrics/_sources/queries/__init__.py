"""Queries: polars LazyFrames, DuckDB relations and pyarrow Datasets.

Each run of a query may give its rows in another order, or give other rows. So a call runs it
exactly once. A job of one pass reads the rows as they come, and any other keeps them first.
Only a plain scan of files, which can be shown not to have changed, is run again instead.
"""
