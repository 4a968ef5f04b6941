"""Table readers, netCDF storage and atomic file writes."""
