"""Whether predictions mean what they say: tables of calibration, and their figure."""
