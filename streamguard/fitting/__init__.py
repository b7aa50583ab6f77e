"""Training, detector fitting and calibration."""
