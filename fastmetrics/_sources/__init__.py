"""Where rows come from: frames, streams, files and Dask, each as batches."""
