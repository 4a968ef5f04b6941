"""Speed, memory and accuracy benchmarks. Run ``python -m benchmarks --help``.

A peer is another library or program that does the same work as esl_stats.
"""
