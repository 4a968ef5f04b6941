"""Persistence of completed chunks, and verification that they belong to a study."""
