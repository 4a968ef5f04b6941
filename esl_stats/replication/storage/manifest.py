"""The file study.json: a study's identity, and the revisions of each analysis."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple, Self

from ...errors import StoreError
from ...provenance import get_versions
from ..execution import UNNAMED_ANALYSIS
from .fingerprint import Digest, Fingerprint

_FORMAT_VERSION = 3
NEW_DIRECTORY_ADVICE = "To start again, set store to a new directory."
# Keyed by the prefix of a fingerprint key. The rest of the key fills the placeholder.
_COMPONENT_DESCRIPTIONS = {
    "code": "the function's code",
    "parameters": "the model's code or a parameter",
    "variable": "{!r}, which the function uses,",
    "grid": "grid value {}",
    "scenario": "scenario {!r}",
}


class StudyIdentity(NamedTuple):
    """The properties that determine whether stored results belong to a study."""

    # The study's kind, seed and other scalar arguments. Must equal the stored values.
    settings: dict[str, Any]
    # The labels of each parameter. Must include the stored labels.
    grid: dict[str, list[Any]]
    # The fingerprint of what draws the data: fn and the grid's objects, or scenarios.
    data_function: Fingerprint
    # By analysis name. An analysis whose fingerprint has changed is recomputed.
    analyses: dict[str, Fingerprint]


@dataclass
class Revision:
    """The fingerprints of the code that wrote the chunks tagged ``tag``.

    Formats 1 and 2 identified code by its bytecode. Their revisions have ``is_legacy``
    set, and have no fingerprints until their results have been reproduced.
    """

    tag: str
    # The data function's fingerprint. The field names are the keys in study.json.
    generator: Fingerprint = field(default_factory=dict)
    analysis: Fingerprint = field(default_factory=dict)
    is_legacy: bool = False

    @classmethod
    def from_json(cls, entry: Mapping[str, Any]) -> Self:
        return cls(
            tag=entry["tag"],
            generator=_parse_fingerprint(entry["generator"]),
            analysis=_parse_fingerprint(entry["analysis"]),
            is_legacy=entry["is_legacy"],
        )


def _parse_fingerprint(entry: Mapping[str, list[Any]]) -> Fingerprint:
    return {key: Digest(*digest) for key, digest in entry.items()}


def find_changed_keys(stored: Fingerprint, current: Fingerprint) -> list[str]:
    """Return the keys whose definitions are both known and differ.

    A key absent from ``stored``, such as that of a new grid value, is not a change.
    """
    return [
        key
        for key, digest in current.items()
        if key in stored
        and digest.definition
        and stored[key].definition not in (None, digest.definition)
    ]


def find_unconfirmed_keys(stored: Fingerprint, current: Fingerprint) -> list[str]:
    """Return the keys whose digests differ, or whose current definition is unknown."""
    return [
        key
        for key, digest in current.items()
        if key in stored and (not digest.definition or digest != stored[key])
    ]


def merge_fingerprints(stored: Fingerprint, current: Fingerprint) -> Fingerprint:
    """Return ``current``, completed from ``stored`` if any definition is unknown."""
    known = {key: digest for key, digest in current.items() if digest.definition}
    return current if known == current else current | stored | known


def format_changes(keys: Iterable[str]) -> list[str]:
    """Return a clause such as "scenario 'one' has changed" for each fingerprint key."""
    return [
        f"{_COMPONENT_DESCRIPTIONS[prefix].format(name)} has changed"
        for prefix, _, name in (key.partition(":") for key in keys)
    ]


class Manifest:
    """The contents of study.json. Reads every format version and writes the latest.

    ``stored`` is the parsed file, or None for a new store. The constructor raises
    `StoreError` if its settings, grid or data function conflict with ``identity``.
    """

    def __init__(
        self,
        directory: str,
        identity: StudyIdentity,
        stored: dict[str, Any] | None,
        assume_unchanged: bool,
    ) -> None:
        self._directory = directory
        self.identity = identity
        self.assume_unchanged = assume_unchanged
        self.stored = stored or {}
        # By analysis name, oldest first.
        self.revisions: dict[str, list[Revision]] = defaultdict(list)
        # The changes that the user has accepted with assume_unchanged=True.
        self.assumptions: list[str] = list(self.stored.get("assumed_unchanged", []))
        # The software versions that created the store. Format 1 did not record them.
        if stored is None:
            self.versions = get_versions()
        else:
            self.versions = stored.get("versions", {"esl_stats": "0.1.0"})
            self._read_revisions(stored)
            self._check_identity(stored["settings"], stored["grid"])

    def _read_revisions(self, stored: dict[str, Any]) -> None:
        format_version = stored["format_version"]
        if format_version not in range(1, _FORMAT_VERSION + 1):
            raise StoreError(
                f"The store '{self._directory}' has format version {format_version}. "
                "Upgrade esl_stats to open it."
            )
        if format_version == _FORMAT_VERSION:
            for name, entries in stored["analyses"].items():
                self.revisions[name] = list(map(Revision.from_json, entries))
        elif stored["settings"]["kind"] == "replicate":
            self.revisions[UNNAMED_ANALYSIS] = [Revision(tag="", is_legacy=True)]
        else:
            for name, tags_by_digest in stored.get("analyses", {}).items():
                tags = dict.fromkeys(tags_by_digest.values())
                self.revisions[name] = [Revision(tag, is_legacy=True) for tag in tags]

    def _check_identity(
        self, stored_settings: dict[str, Any], stored_grid: dict[str, list[Any]]
    ) -> None:
        conflicts = [
            f"{name} was {stored_settings.get(name)!r} and is now {value!r}"
            for name, value in self.identity.settings.items()
            if stored_settings.get(name) != value
        ]
        grid = self.identity.grid
        if set(stored_grid) != set(grid) or any(
            set(map(str, labels)) - set(map(str, grid[name]))
            for name, labels in stored_grid.items()
        ):
            conflicts.append(
                f"the grid was {stored_grid} and is now {grid} (values may only be "
                "added)"
            )
        edits = format_changes(self._find_data_function_edits())
        if conflicts:
            raise self.make_error(conflicts + edits)
        if edits and not self.assume_unchanged:
            raise self.make_error(
                edits, "If the edit changes no result, pass assume_unchanged=True."
            )

    def _find_data_function_edits(self) -> list[str]:
        """Return the data function's changed keys, relative to the closest revision.

        The candidates are the latest revisions of the study's analyses or, if those are
        all new, of every stored analysis.
        """
        histories = [self.revisions.get(name) for name in self.identity.analyses]
        edits = (
            find_changed_keys(history[-1].generator, self.identity.data_function)
            for history in (histories if any(histories) else self.revisions.values())
            if history
        )
        return min(edits, key=len, default=[])

    def make_error(self, causes: list[str], *advice: str) -> StoreError:
        """Return an error that lists ``causes``, then the ``advice`` sentences."""
        return StoreError(
            f"The store '{self._directory}' does not match this study: "
            f"{'; '.join(causes)}. {' '.join([*advice, NEW_DIRECTORY_ADVICE])}"
        )

    def make_reproduction_error(self, cause: str, *advice: str) -> StoreError:
        """Return `make_error` for ``cause`` and any changed software versions."""
        current_versions = get_versions()
        version_changes = [
            f"{name} was {version} and is now {current_versions.get(name)}"
            for name, version in self.versions.items()
            if current_versions.get(name) != version
        ]
        return self.make_error([cause, *version_changes], *advice)

    def to_json(self) -> str:
        content = {
            "format_version": _FORMAT_VERSION,
            "settings": self.identity.settings,
            "grid": self.identity.grid,
            "analyses": self.revisions,
            "versions": self.versions,
            "assumed_unchanged": self.assumptions,
        }
        return json.dumps(content, indent=1, default=asdict)
