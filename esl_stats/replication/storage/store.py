"""A directory of completed chunks, from which an interrupted study resumes."""

import hashlib
import io
import json
import re
import zipfile
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from ...errors import StoreError
from ...io.files import PathLike, validate_output_path, write_bytes, write_text
from ..chunks import Chunk, ResultLayout
from .manifest import NEW_DIRECTORY_ADVICE, Manifest, StudyIdentity

# The groups are the chunk key, the start index and the stop index.
_CHUNK_FILE_PATTERN = re.compile(r"chunk-([0-9a-f]{32})-(\d+)-(\d+)\.npz")


def compute_chunk_key(cell_key: str, tag: str) -> str:
    """Return the key shared by the chunks of one cell and one revision of an analysis.

    ``tag`` identifies the revision in the manifest. It is empty in a study without
    analyses, and in stores of format 1.
    """
    if not tag:
        return cell_key
    return hashlib.sha256(f"{cell_key} {tag}".encode()).hexdigest()[:32]


class Store:
    """Reads and writes the chunk files and the manifest in a directory.

    The directory is locked until `close` is called. Unrelated files in it are ignored.
    """

    def __init__(
        self, directory: PathLike, identity: StudyIdentity, *, assume_unchanged: bool
    ) -> None:
        self.display_path = str(directory)  # as the user wrote it, for messages
        self._manifest_path = validate_output_path(
            Path(directory, "study.json"), [".json"]
        )
        self._manifest_text = ""
        self._directory = self._manifest_path.parent
        # The replications of the longest stored chunk, by chunk key and start index.
        self._ranges: dict[str, dict[int, range]] = defaultdict(dict)
        # Consecutive reads often need the same chunk of each analysis.
        self._load_cached_chunk = lru_cache(len(identity.analyses))(_load_chunk)
        self._acquire_lock()
        try:
            for path in self._directory.iterdir():
                if parsed := _parse_chunk_path(path):
                    self._register_range(*parsed)
            self.manifest = self._read_manifest(identity, assume_unchanged)
        except BaseException:
            self.close()
            raise

    def _acquire_lock(self) -> None:
        path = self._directory / "lock"
        if path.is_dir() or (path.exists() and path.stat().st_size):
            raise StoreError(
                f"'{path}' exists but is not a store's lock file. Set store to an "
                "empty directory."
            )
        self._lock = FileLock(path)
        try:
            self._lock.acquire(timeout=0)
        except Timeout as error:
            raise StoreError(
                f"The store '{self.display_path}' is in use by another run. Wait for "
                "that run to finish, or set store to another directory."
            ) from error

    def close(self) -> None:
        self._lock.release()

    def _read_manifest(
        self, identity: StudyIdentity, assume_unchanged: bool
    ) -> Manifest:
        stored = None
        try:
            if self._ranges or self._manifest_path.exists():
                self._manifest_text = self._manifest_path.read_text(encoding="utf-8")
                stored = dict(json.loads(self._manifest_text))
            return Manifest(self.display_path, identity, stored, assume_unchanged)
        except StoreError:  # a subclass of ValueError
            raise
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise StoreError(
                f"The store '{self.display_path}' has no readable study.json. "
                f"{NEW_DIRECTORY_ADVICE}"
            ) from error

    def write_manifest(self) -> None:
        """Write the manifest if it has changed."""
        text = self.manifest.to_json()
        if text != self._manifest_text:
            write_text(self._manifest_path, text)
            self._manifest_text = text

    def _register_range(self, key: str, reps: range) -> None:
        ranges = self._ranges[key]
        ranges[reps.start] = max(reps, ranges.get(reps.start, reps), key=len)

    def list_ranges(self, key: str) -> list[range]:
        """Return the replications of each chunk stored under ``key``, in order."""
        return [reps for _, reps in sorted(self._ranges[key].items())]

    def find_exact_range(self, key: str, reps: range) -> range:
        """Return ``reps`` if a chunk has exactly that range, or else an empty range."""
        return reps if self._get_path(key, reps).exists() else range(0)

    def find_next_range(self, key: str, rep: int) -> range:
        """Return the stored range that contains ``rep``, or else the first after it.

        The range is empty if there is neither.
        """
        ranges = self._ranges[key]
        if rep in ranges:  # the usual case, which needs no sorting
            return ranges[rep]
        starts = sorted(ranges)
        index = max(bisect_right(starts, rep) - 1, 0)
        for start in starts[index:]:
            if ranges[start].stop > rep:
                return ranges[start]
        return range(0)

    def _get_path(self, key: str, reps: range) -> Path:
        return self._directory / f"chunk-{key}-{reps.start}-{reps.stop}.npz"

    def write_chunk(self, key: str, chunk: Chunk) -> None:
        """Write ``chunk``. A new store needs a call to `write_manifest` first."""
        header = {
            "layouts": list(chunk.blocks),
            "totals": list(chunk.totals),
            "failures": chunk.failures,
            "warnings": chunk.warnings,
        }
        arrays = [array for block in chunk.blocks.values() for array in block]
        buffer = io.BytesIO()
        np.savez(buffer, json.dumps(header), *arrays, *chunk.totals.values())
        reps = range(chunk.start, chunk.stop)
        write_bytes(self._get_path(key, reps), buffer.getbuffer())
        self._register_range(key, reps)

    def read_chunk(self, key: str, reps: range) -> Chunk:
        """Return a stored chunk. It may be cached, so the caller must not modify it."""
        return self._load_cached_chunk(self._get_path(key, reps), reps)

    def split_untagged_chunks(
        self, cell_key: str, split_chunk: Callable[[Chunk], dict[str, Chunk]]
    ) -> None:
        """Split each untagged chunk of a cell into tagged ones, keeping the original.

        ``split_chunk`` takes an untagged chunk and returns the new chunks by tag.
        """
        for path in self._directory.glob(f"chunk-{cell_key}-*.npz"):
            if parsed := _parse_chunk_path(path):
                for tag, chunk in split_chunk(_load_chunk(path, parsed[1])).items():
                    self.write_chunk(compute_chunk_key(cell_key, tag), chunk)


def _parse_chunk_path(path: Path) -> tuple[str, range] | None:
    """Return the key and replications of a chunk file, or None for any other file."""
    if match := _CHUNK_FILE_PATTERN.fullmatch(path.name):
        return match[1], range(int(match[2]), int(match[3]))
    return None


def _load_chunk(path: Path, reps: range) -> Chunk:
    """Load a chunk file: a JSON header, two arrays per block, then one per total."""
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
            arrays = iter([archive[f"arr_{i}"] for i in range(len(archive))])
        header = json.loads(next(arrays).item())
    except (OSError, ValueError, EOFError, KeyError, zipfile.BadZipFile) as error:
        raise StoreError(
            f"The chunk file '{path}' is corrupt. Delete it, and its replications "
            "will be recomputed."
        ) from error
    chunk = Chunk(reps.start, reps.stop)
    chunk.failures = {int(rep): text for rep, text in header["failures"].items()}
    chunk.warnings = {
        int(rep): text for rep, text in header.get("warnings", {}).items()
    }
    for name, dims, axes in header["layouts"]:
        labels = tuple(axis if isinstance(axis, int) else tuple(axis) for axis in axes)
        chunk.blocks[ResultLayout(name, tuple(dims), labels)] = (
            next(arrays),
            next(arrays),
        )
    chunk.totals = {name: next(arrays) for name in header["totals"]}
    return chunk
