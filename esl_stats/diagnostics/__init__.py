"""Checks of a least-squares fit, and the lack-of-fit test."""
