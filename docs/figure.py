"""Regenerate budget.png, the figure in the README."""

from pathlib import Path

from sklearn.datasets import load_wine

import esl_stats as es

wines = load_wine(as_frame=True).frame
comparison = es.compare("proline ~ alcohol + flavanoids", wines)
ax = es.plot.budget(comparison)
ax.figure.savefig(Path(__file__).with_name("budget.png"), dpi=110)
