"""Any algorithm in a sharded layout, as an algorithm of its own, and the routes through it."""

import io
import json
import re
from dataclasses import dataclass, replace

import numpy as np

from annmark.catalog.parameters import facts_of, resolve
from annmark.data.layouts import Layout
from annmark.model import Algorithm, Corpus, InputError, Params
from annmark.worker.sharding import INNER_FOLDER

STAGE = re.compile(r"(newest|nearest|adaptive):([1-9]\d{0,5})")
ADAPTER = b"""\
from pathlib import Path

from annmark_worker.sharding import Sharded


class Adapter(Sharded):
    package, folder = __package__, Path(__file__).parent
"""


@dataclass(frozen=True)
class Route:
    name: str
    newest: int = 0
    nearest: int = 0
    adaptive: int = 0  # the shards in a row that may add nothing

    @classmethod
    def of(cls, text: str) -> "Route":
        if text == "all":
            return cls(text)
        words = [word.strip() for word in text.split("+")]
        stages = {found[1]: int(found[2]) for word in words if (found := STAGE.fullmatch(word))}
        if len(stages) != len(words):
            raise InputError(
                f"--route {text!r} must be all, newest:N, nearest:N or adaptive:N, with N from 1; "
                "the last three may be joined by +"
            )
        return cls(text, **stages)

    def suits(self, layout: Layout) -> bool:
        return not self.newest or layout.periods is not None

    def params(self, layout: Layout) -> Params:
        """For `Sharded.configure`."""
        if self.name == "all":
            return {"always": list(range(len(layout.labels)))}
        found: Params = {"always": [], "nearest": self.nearest, "patience": self.adaptive}
        if self.newest and layout.periods is not None:
            order = np.argsort(layout.periods, kind="stable").tolist()
            count = int((layout.periods < self.newest).sum())
            found |= {"always": order[:count], "onward": None if self.nearest else order[count:]}
        return found


@dataclass(frozen=True)
class Sharding:
    """Parameters that the user left out are scaled to each shard's size."""

    inner: Algorithm
    build: Params
    corpus: Corpus
    layout: Layout

    def algorithm(self) -> Algorithm:
        layout, arrays = self.layout, io.BytesIO()
        np.savez(arrays, of_row=layout.of_row.astype(np.int16), centroids=layout.centroids)
        builds = [resolve(self.inner.build, self.build, facts).values for facts in self._facts()]
        sources = {f"{INNER_FOLDER}/{name}": text for name, text in self.inner.sources.items()} | {
            "adapter.py": ADAPTER,
            "layout.npz": arrays.getvalue(),
            "builds.json": json.dumps(list(zip(layout.labels, builds, strict=True))).encode(),
        }
        return replace(self.inner, name=f"{self.inner.name} by {layout.name}", sources=sources)

    def search(self, given: Params, local_k: int) -> Params:
        """For `Sharded.configure`, but for the route."""
        searches = []
        for facts in self._facts():
            built = resolve(self.inner.build, self.build, facts).values
            known = facts | built | {"k": min(local_k, facts["rows"])}
            searches.append(resolve(self.inner.search, given, known).values)
        return {"searches": searches, "local_k": local_k}

    def _facts(self) -> list[Params]:
        return [facts_of(self.corpus) | {"rows": size} for size in self.layout.sizes.tolist()]
