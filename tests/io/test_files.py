import errno
import os
import subprocess
import sys

import pytest

import esl_stats as es

# The file size limit makes the second write fail, as a full disk would.
FAILED_WRITE_SCRIPT = """
import resource
import esl_stats as es

ds = es.replicate(lambda rng: {"v": rng.normal(size=200)}, reps=400)
es.save(ds, "study.nc")
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (30000, 30000))
try:
    es.save(ds, "study.nc")
except OSError as error:
    print(error.errno, error.filename)
"""


def test_report_rejects_suffix_of_another_format():
    fit = es.ols("y ~ x", {"x": [0, 1, 2, 3], "y": [1, 3, 4, 7]})
    with pytest.raises(es.InputError, match=r"'fit.tex'.*ends in .html or .htm"):
        es.report(fit, to="fit.tex")
    assert os.listdir() == []


def test_failed_disk_write_raises_and_preserves_existing_file():
    process = subprocess.run(
        [sys.executable, "-c", FAILED_WRITE_SCRIPT], capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    assert process.stdout == f"{errno.EFBIG} {os.path.realpath('study.nc')}\n"
    assert es.load("study.nc").v.shape == (400, 200)
    assert os.listdir() == ["study.nc"]
