"""Inspection of user code never evaluates its annotations."""

import subprocess
import sys

ANNOTATED_SCRIPT = """
import dataclasses, functools, os

def abort():
    os._exit(3)  # unlike an exception, this cannot be suppressed

@dataclasses.dataclass
class Settings:
    scale: Undefined = 2.0

def draw(rng: abort(), settings: abort() = Settings()) -> abort():
    return settings.scale * rng.normal()

def shift(x: abort(), rng: abort(), offset: abort() = 0):
    return {"x": x + offset + rng.normal()}

class Shift:
    def __call__(self, x: abort(), rng: abort()):
        return shift(x, rng)

@functools.wraps(shift)
def wrapper(*arguments, **options):
    return shift(*arguments, **options)

if __name__ == "__main__":
    import esl_stats as es
    analyses = {
        "function": shift,
        "partial": functools.partial(shift, offset=1),
        "object": Shift(),
        "method": Shift().__call__,
        "wrapper": wrapper,
    }
    for reps, workers in ((2, 1), (6, 2)):
        ds = es.replicate(
            draw, reps=reps, store="store", workers=workers, analyses=analyses
        )
    print(int(ds.x.count()))
"""


def test_annotations_are_never_evaluated(tmp_path):
    (tmp_path / "study.py").write_text(ANNOTATED_SCRIPT)
    command = [sys.executable, "-W", "error", "study.py"]
    assert subprocess.check_output(command, cwd=tmp_path, text=True).strip() == "30"
