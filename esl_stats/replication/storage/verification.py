"""Matching of stored results to a study, by fingerprint or else by repetition."""

import uuid
from collections.abc import Callable, Sequence
from functools import partial

from ...errors import format_count, format_list, warn
from ..execution import UNNAMED_ANALYSIS, Study
from ..grid import Cell
from .manifest import (
    Revision,
    find_changed_keys,
    find_unconfirmed_keys,
    format_changes,
    merge_fingerprints,
)
from .repetition import StoredResults
from .store import Store

# Takes an analysis name and a result name. Returns whether this release computes that
# result in the same way as the release that wrote a legacy store.
type ResultFilter = Callable[[str, str], bool]


class StoreVerifier:
    """Assigns the ``tags`` under which each analysis reads and writes its chunks."""

    def __init__(
        self,
        store: Store,
        study: Study,
        cells: Sequence[Cell],
        is_comparable: ResultFilter | None,
    ) -> None:
        self.tags: dict[str, str] = {}  # by analysis name
        self._store = store
        self._manifest = manifest = store.manifest
        self._data_fingerprint = manifest.identity.data_function
        self._analysis_fingerprints = manifest.identity.analyses
        self._study = study
        self._is_comparable = is_comparable
        self._open_results = partial(StoredResults, store, study, cells)
        # By analysis name, the repetition outcome: "" if replications may be
        # added, and otherwise the difference that makes its results read-only.
        self._differences: dict[str, str] = {}

    def assign_tags(self) -> None:
        """Reuse a matching stored revision of each analysis, or create a new one.

        Warn if that supersedes stored results, and raise `StoreError` if the data
        function may have changed.
        """
        mismatches = {}
        for name in self._study.analysis_names:
            if revisions := self._list_revisions(name):
                difference = self._match_revision(name, revisions)
                if name not in self.tags:
                    mismatches[name] = (revisions[0], difference)
        # Any matching analysis confirms the data function for the others.
        is_data_confirmed = bool(self.tags)
        for name, (latest, difference) in mismatches.items():
            if latest.is_legacy:
                self._handle_legacy_mismatch(name, latest, difference)
            else:
                self._handle_mismatch(name, latest, difference, is_data_confirmed)
        for name, fingerprint in self._analysis_fingerprints.items():
            if name not in self.tags:
                self.tags[name] = "" if name == UNNAMED_ANALYSIS else uuid.uuid4().hex
                self._manifest.revisions[name].append(
                    Revision(self.tags[name], self._data_fingerprint, fingerprint)
                )
        if is_data_confirmed:
            self._store.write_manifest()

    def check_extendable(self, names: Sequence[str]) -> None:
        """Raise `StoreError` unless these analyses reproduce their latest results."""
        for name in names:
            if name not in self._differences:
                results = self._open_results(name, self.tags[name])
                self._differences[name] = results.repeat_latest()
            if difference := self._differences[name]:
                raise self._manifest.make_reproduction_error(
                    difference, "Its replications can be read, but not extended."
                )

    def _list_revisions(self, name: str) -> list[Revision]:
        """Drop the revisions that have no results, and return the rest, newest first.

        Legacy revisions are returned only if the analysis has no other revision.
        """
        revisions = self._manifest.revisions[name]
        revisions[:] = [
            revision
            for revision in revisions
            if self._open_results(name, revision.tag).replication_count
        ]
        fingerprinted = [revision for revision in revisions if not revision.is_legacy]
        return (fingerprinted or revisions)[::-1]

    def _find_analysis_edits(self, name: str, revision: Revision) -> list[str]:
        return find_changed_keys(revision.analysis, self._analysis_fingerprints[name])

    def _find_unconfirmed_keys(self, name: str, revision: Revision) -> list[str]:
        return [
            *find_unconfirmed_keys(revision.generator, self._data_fingerprint),
            *find_unconfirmed_keys(
                revision.analysis, self._analysis_fingerprints[name]
            ),
        ]

    def _match_revision(self, name: str, revisions: list[Revision]) -> str:
        """Reuse the first of ``revisions`` that matches, preferring equal fingerprints.

        If none matches, return the difference found by repeating the first candidate,
        or "" if the analysis was edited since every revision.
        """
        candidates = [
            revision
            for revision in revisions
            if not self._find_analysis_edits(name, revision)
        ]
        if not candidates and self._manifest.assume_unchanged:
            candidates = revisions[:1]
        for revision in candidates:
            if not (revision.is_legacy or self._find_unconfirmed_keys(name, revision)):
                self._reuse_revision(name, revision)
                return ""
        first_difference = ""
        for revision in candidates:
            difference = self._repeat_sample(name, revision)
            if not difference:
                self._reuse_revision(name, revision)
                return ""
            first_difference = first_difference or difference
        return first_difference

    def _reuse_revision(self, name: str, revision: Revision) -> None:
        """Assign the tag of ``revision``, and record the current fingerprints."""
        data_fingerprint = self._data_fingerprint
        if self._manifest.assume_unchanged:
            data_edits = find_changed_keys(revision.generator, data_fingerprint)
            for change in format_changes(data_edits):
                self._record_assumption(change)
            if self._find_analysis_edits(name, revision):
                self._record_assumption(f"{name!r} has changed")
        updated = Revision(
            revision.tag,
            merge_fingerprints(revision.generator, data_fingerprint),
            merge_fingerprints(revision.analysis, self._analysis_fingerprints[name]),
        )
        revisions = self._manifest.revisions[name]
        if revision.is_legacy:
            revisions.remove(revision)
        # Earlier revisions with this tag remain valid, including for any new cells.
        for earlier in revisions:
            if earlier.tag == revision.tag:
                earlier.generator = updated.generator | earlier.generator
        revisions[:] = [earlier for earlier in revisions if earlier != updated]
        revisions.append(updated)
        self.tags[name] = revision.tag

    def _record_assumption(self, assumption: str) -> None:
        if assumption not in self._manifest.assumptions:
            self._manifest.assumptions.append(assumption)

    def _handle_mismatch(
        self, name: str, latest: Revision, difference: str, is_data_confirmed: bool
    ) -> None:
        """Warn that the analysis will be recomputed, or raise `StoreError`.

        A ``difference`` is an error if the data function may have caused it, or if it
        contradicts ``assume_unchanged``.
        """
        data_keys = find_unconfirmed_keys(latest.generator, self._data_fingerprint)
        analysis_keys = self._find_analysis_edits(
            name, latest
        ) or find_unconfirmed_keys(latest.analysis, self._analysis_fingerprints[name])
        is_explained = is_data_confirmed and analysis_keys
        if difference and (
            (data_keys and not is_explained) or self._manifest.assume_unchanged
        ):
            changes = dict.fromkeys(format_changes(data_keys + analysis_keys))
            raise self._manifest.make_reproduction_error(
                f"{' or '.join(changes)}; {difference}"
            )
        stored_count = self._open_results(name, latest.tag).replication_count
        warn(
            f"{name!r} is recomputed, because "
            f"{format_list(format_changes(analysis_keys))}. The store "
            f"'{self._store.display_path}' keeps its "
            f"{format_count(stored_count, 'previous replication')} for reuse if "
            "the change is reverted."
        )

    def _handle_legacy_mismatch(
        self, name: str, latest: Revision, difference: str
    ) -> None:
        """Open the results read-only with ``assume_unchanged``, and otherwise raise.

        Without fingerprints, an edit is indistinguishable from a change in a library.
        """
        if self._manifest.assume_unchanged:
            self.tags[name] = latest.tag
            self._differences[name] = difference
            qualifier = f" of {name!r}" if name else ""
            self._record_assumption(
                f"the stored results{qualifier} were not reproduced"
            )
            return
        advice = []
        if self._study.used_globals and self._manifest.versions["esl_stats"] == "0.1.0":
            advice.append(
                "The study uses a global generator, which 0.1.0 did not seed."
            )
        advice.append(
            "If your code is unchanged, pass assume_unchanged=True to read the stored "
            "results."
        )
        if name != UNNAMED_ANALYSIS:
            advice.append(
                f"If you changed {name!r}, give it a new name to recompute it."
            )
        raise self._manifest.make_reproduction_error(difference, *advice)

    def _repeat_sample(self, name: str, revision: Revision) -> str:
        """Repeat stored replications of ``revision``, and return the first difference.

        Unless the revision is legacy or ``assume_unchanged`` is set, try to repeat all
        of them, and warn if the time limit prevents that.
        """

        def is_compared(result_name: str) -> bool:
            if not self._study.is_reproducible(result_name):
                return False
            if revision.is_legacy and self._is_comparable:
                return self._is_comparable(name, result_name)
            return True

        assume_unchanged = self._manifest.assume_unchanged
        is_exhaustive = not (revision.is_legacy or assume_unchanged)
        results = self._open_results(name, revision.tag)
        if difference := results.repeat_sample(
            is_compared,
            compare_failures=not assume_unchanged,
            is_exhaustive=is_exhaustive,
        ):
            return difference
        if is_exhaustive and results.repeated_count < results.replication_count:
            changes = format_changes(self._find_unconfirmed_keys(name, revision))
            warn(
                f"The store '{self._store.display_path}' cannot determine whether "
                f"{' or '.join(changes)}, because source is unavailable or a library "
                f"object differs. Repeating {results.repeated_count:,} of its "
                f"{results.replication_count:,} replications showed no difference. "
                "If you made an edit, set store to a new directory."
            )
        return ""
