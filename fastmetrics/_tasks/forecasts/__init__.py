"""Panels of series, scored beside naive baselines."""
