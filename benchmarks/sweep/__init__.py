"""Random cases, so that they are not the tuned ones. Each module draws those of one job."""
