"""Why the ids of two files do not match."""

import re
from collections.abc import Callable, Iterable, Iterator

SAMPLE = 20_000  # of ids, where files share none
GLANCE = 2000  # where they share some
Rule = Callable[[str], str]

# Slips that no one means: they count even where other ids match.
SLIPS: dict[str, Rule] = {
    "spaces or quotes round them": lambda id: id.strip(" \t\u00a0\u200b\ufeff'\""),
    "letter case": str.casefold,
    "leading zeros": lambda id: re.sub(r"(?<!\d)0+(?=\d)", "", id),
    "a trailing .0": lambda id: re.sub(r"\.0+$", "", id),
}
SCHEMES: dict[str, Rule] = {
    "a prefix": lambda id: re.sub(r"^.*[/:]|^\D+(?=\d)", "", id),
    "a suffix, such as a chunk's number": lambda id: re.sub(r"#.*|[-_:.][^-_:.]*$", "", id),
}


def differences(
    ours: Iterable[str], theirs: Iterable[str], rules: dict[str, Rule] = SLIPS
) -> Iterator[str]:
    """For each id that only one side has, how it differs from one that only the other has."""
    own, other = set(ours), set(theirs)
    own, other = own - other, other - own
    for cause, rule in rules.items():
        known = {key: id for id in sorted(other) for key in (rule(id), id) if key}
        for id in sorted(own):
            if match := known.get(id) or known.get(rule(id)):
                yield f"they differ in {cause} ({id!r} and {match!r})"


def cause(ours: list[str], theirs: list[str]) -> str:
    """For two lists that share no id."""
    if found := next(differences(ours[:SAMPLE], theirs[:SAMPLE], SLIPS | SCHEMES), None):
        return found
    examples = " and ".join(", ".join(map(repr, ids[:3])) for ids in (ours, theirs))
    if all(map(str.isdecimal, ours[:SAMPLE])) != all(map(str.isdecimal, theirs[:SAMPLE])):
        return f"one has names and the other numbers, perhaps of rows ({examples})"
    return f"they may come from different collections or splits ({examples})"
