"""A user's corpus becomes a dataset."""

from pathlib import Path

from annmark.data import binary, hdf5
from annmark.data.assembly import Sources, assemble
from annmark.data.checks import parse_metric
from annmark.data.profile import Profile, profile
from annmark.files import check_output
from annmark.measure.truth import check_supplied_truth, exact_truth
from annmark.model import Dataset, InputError, Neighbours

DEPTH = 100
LARGEST_COPY = 8 << 30


def import_dataset(
    vectors: str | Path,
    output: str | Path,
    metric: str | None = None,
    *,
    queries: str | Path | None = None,
    truth: str | Path | None = None,
    attributes: str | Path | None = None,
    query_attributes: str | Path | None = None,
    qrels: str | Path | None = None,
    id_column: str | None = None,
    vector_column: str | None = None,
    hold_out: int | None = None,
    seed: int = 0,
    in_place: bool | None = None,
) -> Profile:
    """Write `output` in the ann-benchmarks HDF5 layout, with exact truth, and describe it.

    Without `queries`, `hold_out` rows chosen by `seed` leave the base and become the queries.
    A supplied `truth` is only checked against the exact one. With `in_place`, the default for
    binary files above 8 GiB, the output refers to `vectors` instead of copying them.
    `qrels` holds relevance labels, which name documents and queries by their own ids.
    """
    path, output = Path(vectors), Path(output)
    others = [Path(p) if p else None for p in (queries, truth, attributes, query_attributes, qrels)]
    for given in filter(None, [path, *others]):
        if not given.exists():
            raise InputError(f"{given}: there is no such file")
    check_output(output, hdf5.SUFFIXES, path, *others)
    is_binary = path.suffix.lower() in binary.SUFFIXES
    if in_place and not is_binary:
        raise InputError(f"{path}: only a binary file can stay in place; leave out --in-place")
    sources = Sources(
        path, others[0], others[1], others[2], others[3], id_column, vector_column, hold_out, seed
    )
    made = assemble(sources, output.stem, parse_metric(metric) if metric else None)
    dataset = _labelled(made.dataset, Path(qrels)) if qrels else made.dataset

    deeper = exact_truth(dataset, DEPTH + 1)  # as a run with k = DEPTH needs it
    check_supplied_truth(dataset, deeper)
    depth = min(DEPTH, dataset.corpus.rows)
    exact = Neighbours(deeper.ids[:, :depth], deeper.distances[:, :depth])

    dimension = made.original.shape[1]
    if dataset.corpus.metric == "hamming" and dimension == dataset.corpus.dimension:
        dimension *= 8  # the bits came packed
    if in_place is None:
        in_place = is_binary and made.original.nbytes > LARGEST_COPY
    reference = hdf5.Reference(path, made.original, made.held_out) if in_place else None
    hdf5.write_hdf5(output, dataset, exact, dimension, reference)
    return profile(dataset, exact, dimension)


def _labelled(dataset: Dataset, qrels: Path) -> Dataset:
    from annmark.data.judgements import read_labels
    from annmark.data.labelled import with_labels

    return with_labels(dataset, read_labels(qrels))
