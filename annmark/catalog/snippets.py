"""A few lines of Python that build and search an index directly with its library."""

import re

from annmark.catalog.algorithms import SNIPPET
from annmark.catalog.folders import Catalog
from annmark.catalog.parameters import evaluate, facts_of
from annmark.model import Answers, Recipe

VALUE = re.compile(r"\{\{(.+?)\}\}")
CONDITION = "  # if "
GIVEN = "# Given the arrays `base` and `queries`, this leaves each query's row numbers in `ids`."
ALLOWED = "# `allowed` holds a boolean array for each query: which rows its filter matches."
POST_FILTER = """\
ids = [found[(found >= 0) & (found < len(base))] for found in ids]
ids = [found[mask[found]][:{k}] for found, mask in zip(ids, allowed)]"""


def snippet(catalog: Catalog, recipe: Recipe, answers: Answers) -> str | None:
    """In a template, `{{ formula }}` becomes a literal, and `  # if formula` guards its line."""
    manifest = catalog.find(f"algorithms/{recipe.algorithm}/algorithm.yml")
    # An index that holds attributes cannot be built from the vectors alone.
    if not manifest or not manifest.with_name(SNIPPET).is_file() or recipe.attributes:
        return None
    template = manifest.with_name(SNIPPET).read_text()
    corpus, strategy, k = recipe.corpus, answers.setting.strategy, answers.task.k
    if strategy == "native" and "allowed" not in template:
        return None
    known = facts_of(corpus) | recipe.params | answers.setting.search
    known |= {"build": recipe.params, "dtype": recipe.dtype, "zero_vectors": corpus.zero_vectors}
    known["k"] = min(corpus.rows, max(k, round(k * known.get("overfetch", 1))))
    known["filtered"] = strategy in ("native", "scan")
    lines = [GIVEN, ALLOWED] if strategy else [GIVEN]
    for line in template.splitlines():
        code, _, condition = line.partition(CONDITION)
        if not condition or evaluate(f"={condition}", known):
            lines.append(VALUE.sub(lambda found: repr(evaluate(f"={found[1]}", known)), code))
    if strategy == "post":
        lines.append(POST_FILTER.format(k=k))
    return "\n".join(lines) + "\n"
