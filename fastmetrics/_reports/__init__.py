"""Many metrics at once: reports, streaming, groups and forecasts."""
