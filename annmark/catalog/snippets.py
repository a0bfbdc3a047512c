"""A few lines of Python that build and search an index directly with its library."""

import re

from annmark.catalog.algorithms import SNIPPET
from annmark.catalog.folders import Catalog
from annmark.catalog.parameters import evaluate, facts_of
from annmark.model import Answers, Recipe

VALUE = re.compile(r"\{\{(.+?)\}\}")
CONDITION = "  # if "
GIVEN = "# Given the arrays `base` and `queries`, this leaves each query's row numbers in `ids`."
UNFILTERED = "# It applies no filter: the algorithm's adapter.py shows how to add one."


def snippet(catalog: Catalog, recipe: Recipe, answers: Answers) -> str | None:
    """In a template, `{{ formula }}` becomes a literal, and `  # if formula` guards its line."""
    manifest = catalog.find(f"algorithms/{recipe.algorithm}/algorithm.yml")
    # An index that holds attributes cannot be built from the vectors alone.
    if not manifest or not manifest.with_name(SNIPPET).is_file() or recipe.attributes:
        return None
    corpus = recipe.corpus
    known = facts_of(corpus) | recipe.params | answers.setting.search
    known |= {"build": recipe.params, "k": answers.task.k, "dtype": recipe.dtype}
    known |= {"zero_vectors": corpus.zero_vectors}
    lines = [GIVEN, *[UNFILTERED] * bool(answers.task.filters)]
    for line in manifest.with_name(SNIPPET).read_text().splitlines():
        code, _, condition = line.partition(CONDITION)
        if not condition or evaluate(f"={condition}", known):
            lines.append(VALUE.sub(lambda found: repr(evaluate(f"={found[1]}", known)), code))
    return "\n".join(lines) + "\n"
