"""Reducers: what passes over the rows collect, such as moments, histograms and quantiles."""
