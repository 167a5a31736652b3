"""The parts of the calibrator node."""
