"""Join a run to labels: where each relevant document stands, in trec_eval's order."""

import logging

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from annmark.data import mismatch
from annmark.data.judgements import Pairs
from annmark.metrics.relevance import Places, places_in_groups
from annmark.model import InputError

TELLING_SLIPS = 10  # a few documents may really be named as alike as 7 and 007
log = logging.getLogger("annmark")


def places_of(ids: pa.Array | pa.ChunkedArray, among: pa.Array) -> NDArray:
    """-1 for those that are absent."""
    return pc.index_in(ids, among).fill_null(-1).to_numpy().astype(np.int64)


def match_questions(ours: pa.Array, theirs: pa.Array, files: str) -> NDArray:
    """For each of our questions, its place among theirs or -1. Refuses ids written differently."""
    places = places_of(ours, theirs)
    if (places < 0).any():
        ids = ours.to_pylist(), theirs.to_pylist()
        slip = next(mismatch.differences(*ids), None)
        if cause := slip if (places >= 0).any() else mismatch.cause(*ids):
            raise InputError(
                f"{files}: the ids of questions do not match: {cause}; use the same ids in both"
            )
    return places


def check_documents(ours: pa.Array, theirs: pa.ChunkedArray, shared: bool, files: str) -> None:
    ids = ours[: mismatch.SAMPLE].to_pylist(), theirs[: mismatch.SAMPLE].to_pylist()
    if not shared:
        raise InputError(
            f"{files} share no id of a document: {mismatch.cause(*ids)}; use the same ids in both"
        )
    slips = list(mismatch.differences(*(own[: mismatch.GLANCE] for own in ids)))
    if len(slips) >= TELLING_SLIPS:
        raise InputError(
            f"{files}: many ids of documents do not match: {slips[0]}; use the same ids in both"
        )
    if slips:
        log.warning("%s: some documents count as different, though %s", files, slips[0])


def shared_pairs(labels: Pairs, other: Pairs) -> tuple[NDArray, NDArray]:
    """The places, in each file, of the pairs that stand in both."""
    files = f"{labels.path} and {other.path}"
    match_questions(labels.questions, other.questions, files)
    known = pc.unique(labels.document)
    document = pc.index_in(other.document, known)
    rows = np.flatnonzero(document.is_valid().to_numpy())
    check_documents(known, other.document, bool(len(rows)), files)

    question = places_of(other.questions, labels.questions)[other.question[rows]]
    theirs = question * len(known) + document.drop_null().to_numpy()
    ours = labels.question.astype(np.int64) * len(known) + places_of(labels.document, known)
    _, own, their = np.intersect1d(ours, theirs, return_indices=True)
    if not len(own):
        log.warning("%s share ids, but never for one question; is one numbered from 0?", files)
    return own, rows[their]


def found_places(labels: Pairs, run: Pairs) -> Places:
    """Questions are numbered as in the labels."""
    label, row = shared_pairs(labels, run)
    relevant = labels.value[label] > 0
    label, ranks = label[relevant], _ranks(run, row[relevant])
    return Places(len(labels.questions), label, labels.question[label], ranks, labels.value[label])


def _ranks(run: Pairs, rows: NDArray) -> NDArray:
    """By falling score, as a 32-bit float; equal scores by falling id, byte by byte."""
    with np.errstate(over="ignore"):
        scores = run.value.astype(np.float32)
    scores += 0  # -0 becomes 0
    bits = scores.view(np.uint32)
    np.bitwise_xor(bits, 0x7FFFFFFF, out=bits, where=scores >= 0)  # rising as the scores fall
    keys = np.left_shift(run.question, 32, dtype=np.int64)
    keys |= bits
    ordered = keys if (keys[1:] >= keys[:-1]).all() else np.sort(keys)
    wanted = keys[rows]
    ahead = np.searchsorted(ordered, wanted)
    ranks = ahead - np.searchsorted(ordered, wanted >> 32 << 32)

    # Only ties that hold a relevant document need their ids compared.
    tied = np.searchsorted(ordered, wanted, "right") - ahead > 1
    if tied.any():
        crowded = pc.is_in(pa.array(keys), pa.array(wanted[tied]))
        members = pc.indices_nonzero(crowded).to_numpy()
        ties = pa.table({"key": keys[members], "id": run.document.filter(crowded)})
        order = pc.sort_indices(ties, [("key", "ascending"), ("id", "descending")]).to_numpy()
        within = np.empty(len(members), np.int64)
        within[order] = places_in_groups(keys[members][order])
        ranks[tied] += within[np.searchsorted(members.astype(np.int64), rows[tied])]
    return ranks
