"""Migration of `simulate` stores that were created by release 0.1.0."""

from collections.abc import Sequence

from ..errors import format_list, warn
from ..models.groups import ModelGroup
from ..models.least_squares import LeastSquares, is_plain_least_squares
from ..replication.chunks import Chunk, ResultLayout
from ..replication.grid import Cell
from ..replication.storage.manifest import Revision
from ..replication.storage.store import Store
from ..replication.storage.verification import ResultFilter

_PER_MODEL_RESULTS = ("trace", "undefined", "train_error", "test_error")


def migrate_store(
    store: Store, cells: Sequence[Cell], groups: dict[str, ModelGroup]
) -> ResultFilter | None:
    """Split the chunks of format 1, and return a filter for the reproducible results.

    Release 0.1.0 used different methods to tune models and to integrate the test error
    of a linear classifier. For a store of a later release, return None.
    """
    manifest = store.manifest
    if manifest.versions["esl_stats"] != "0.1.0":
        return None
    if manifest.stored["format_version"] == 1:
        _split_chunks(store, cells, groups)
    tuned_names = [
        name
        for name, group in groups.items()
        if group.is_tuned
        and any(revision.is_legacy for revision in manifest.revisions[name])
    ]
    if tuned_names:
        warn(
            f"Release 0.1.0 tuned {format_list(map(repr, tuned_names))} by a different "
            "method, so those results are loaded from the store "
            f"'{store.display_path}' without verifying that their models and scenarios "
            "are unchanged."
        )

    def is_comparable(group_name: str, result_name: str) -> bool:
        if group_name in tuned_names:
            return False
        if result_name == "test_error":
            members = groups[group_name].members
            return not any(
                isinstance(member.estimator, LeastSquares) for member in members
            )
        return result_name == "train_error"

    return is_comparable


def _split_chunks(
    store: Store, cells: Sequence[Cell], groups: dict[str, ModelGroup]
) -> None:
    """Write a chunk per model group for each chunk of format 1, which holds all models.

    The original chunks are kept.
    """
    labels = store.manifest.stored["settings"]["models"]
    model_slices = {}
    for name, group in groups.items():
        if set(group.labels) <= set(labels):
            start = labels.index(group.labels[0])
            model_slices[name] = slice(start, start + len(group.labels))
    matched = [label for models in model_slices.values() for label in labels[models]]
    if matched != labels:
        cause = f"its models were {labels}, and all must be given once to migrate it"
        raise store.manifest.make_error([cause])
    tags = {name: f"{name} of format 1" for name in model_slices}

    def split_chunk(chunk: Chunk) -> dict[str, Chunk]:
        return {
            tags[name]: _extract_group(chunk, groups[name], models)
            for name, models in model_slices.items()
        }

    for cell in cells:
        store.split_untagged_chunks(cell.key, split_chunk)
    for name, tag in tags.items():
        store.manifest.revisions[name] = [Revision(tag, is_legacy=True)]


def _extract_group(chunk: Chunk, group: ModelGroup, models: slice) -> Chunk:
    """Return the results of ``group``, which occupies ``models`` on the model axis."""
    extracted = Chunk(chunk.start, chunk.stop, failures=chunk.failures)
    has_coefficients = any(
        is_plain_least_squares(member.estimator) for member in group.members
    )
    for layout, (reps, values) in chunk.blocks.items():
        if layout.name in _PER_MODEL_RESULTS:
            group_layout = ResultLayout(layout.name, layout.dims, (len(group.members),))
            extracted.blocks[group_layout] = (reps, values[:, models])
        elif has_coefficients:
            extracted.blocks[layout] = (reps, values)
    extracted.totals = {name: values[models] for name, values in chunk.totals.items()}
    return extracted
