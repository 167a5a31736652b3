"""The parts of a calibration, and their form in calibration.yaml."""
