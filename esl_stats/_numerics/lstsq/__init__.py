"""The least-squares solver shared by all linear fits."""
