from pathlib import Path

import pytest

import esl_stats as es


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def read_content():
    """Return a function that writes text or bytes to a file and reads it as a table."""

    def write_and_read(content, file_name="table.csv", **options):
        path = Path(file_name)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return es.read_table(path, **options)

    return write_and_read
