"""report.html: a calibration with its evidence, in one file that opens offline."""
