from typer import Exit

from annmark.cli import options
from annmark.cli.options import given
from annmark.cli.printing import print_json


def command(
    algorithms: options.AlgorithmArguments = None,
    isolation: options.IsolationWish = None,
    catalog: options.Catalogs = None,
    as_json: options.Json = False,
) -> None:
    """Check that adapters answer correctly."""
    import msgspec

    from annmark.studies.contract import check

    verdicts = check(algorithms or (), **given(isolation=isolation, catalogs=catalog))
    failed = [verdict for verdict in verdicts if verdict.problem is not None]
    if as_json:
        print_json({"passed": not failed, "checks": msgspec.to_builtins(verdicts)})
    else:
        for name in dict.fromkeys(verdict.algorithm for verdict in verdicts):
            passed = [v.problem is None for v in verdicts if v.algorithm == name]
            print(f"{name}: {sum(passed)} of {len(passed)} checks passed")
        for v in failed:
            print(f"Failed: {v.algorithm}, {v.metric}, {v.dtype}, {v.check}: {v.problem}")
    raise Exit(1 if failed else 0)
