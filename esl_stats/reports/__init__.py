"""HTML reports and publication tables of results."""
