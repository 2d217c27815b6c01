"""Which features rules may cite: those allowed, read by the model, and worth a search."""

from collections.abc import Collection

import numpy as np

from fidex_core import DataError, OptionError, Reference, counted, listing
from fidex_plugins.search.binning.ignored import ignored_features

# The search holds a bin for each row and feature: about this many, and never fewer features.
_CELLS, _FEWEST = 1 << 25, 1000


def usable_features(
    reference: Reference,
    include: Collection[str] | None = None,
    exclude: Collection[str] = (),
    ignored: frozenset[int] | None = None,
) -> tuple[list[int], list[str]]:
    """The positions of the features that rules may cite, and notes on those left out."""
    allowed = allowed_features(reference, include, exclude)
    ignored = ignored_features(reference) if ignored is None else ignored
    read, notes = sorted(set(allowed) - ignored), notes_on_ignored(reference, allowed, ignored)
    if len(usable := screened(reference, read)) < len(read):
        notes.append(
            f"Of {len(read):,} features, the search used the {len(usable):,} that tell most about "
            "the model's answers. To choose others, pass include_features."
        )
    return usable, notes


def allowed_features(
    reference: Reference, include: Collection[str] | None, exclude: Collection[str]
) -> list[int]:
    schema = reference.rows.schema
    try:
        allowed = set(range(len(schema)) if include is None else map(schema.position, include))
        allowed -= set(map(schema.position, exclude))
    except DataError as error:
        raise OptionError(f"Check include_features and exclude_features. {error}") from error
    if not allowed:
        raise OptionError("include_features and exclude_features leave no feature for the rules.")
    return sorted(allowed)


def notes_on_ignored(
    reference: Reference, allowed: Collection[int], ignored: Collection[int]
) -> list[str]:
    schema, left_out = reference.rows.schema, [j for j in allowed if j in ignored]
    if not left_out:
        return []
    named = listing(schema.names[j] for j in left_out)
    if schema.image_shape is not None:
        first, last = schema.names[left_out[0]], schema.names[left_out[-1]]
        named = f"{counted(len(left_out), 'pixel')} of {len(schema):,}, from {first} to {last}"
    if set(left_out) <= set(reference.hyperplanes().ignored):
        return [f"The model ignores {named}, which no rule cites."]
    return [
        f"The model ignores {named}, which no rule cites: other values there changed its answer "
        "for no reference row."
    ]


def screened(reference: Reference, allowed: list[int]) -> list[int]:
    """All of `allowed`, or of wide sparse rows those that tell most about the model's answer."""
    rows, most = reference.rows, max(_FEWEST, _CELLS // len(reference.rows))
    if reference.made_up.parts is None or not rows.is_sparse or len(allowed) <= most:
        return allowed
    worth = reference.cached(screened, lambda: _information(reference))
    return sorted(allowed[k] for k in np.argsort(-worth[allowed], kind="stable")[:most])


def _information(reference: Reference) -> np.ndarray:
    """The G statistic of storing a cell, against the class or quartile. Full columns lead."""
    from scipy.sparse import coo_array

    cells, labels = reference.rows.sparse.tocoo(), reference.labels
    if not reference.classes and (numbers := reference.scores) is not None:
        labels = np.quantile(numbers, [0.25, 0.5, 0.75]).searchsorted(numbers[:, 0])
    n_rows, width = cells.shape
    counts = coo_array(
        (np.ones(cells.nnz), (cells.col, labels[cells.row])), (width, labels.max() + 1)
    )
    counts.sum_duplicates()
    stored = np.bincount(cells.col, minlength=width)
    expected = stored[counts.row] * np.bincount(labels)[counts.col] / n_rows
    found = np.bincount(counts.row, counts.data * np.log(counts.data / expected), width)
    return np.where(2 * stored > n_rows, np.inf, found)
