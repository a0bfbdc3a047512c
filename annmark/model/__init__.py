"""The nouns that every layer shares."""

from annmark.model.algorithms import *  # noqa: F403
from annmark.model.basics import *  # noqa: F403
from annmark.model.records import *  # noqa: F403
from annmark.model.workloads import *  # noqa: F403
