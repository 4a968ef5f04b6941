"""`simulate`, its error decomposition, `performance`, and the studies of ESL."""
