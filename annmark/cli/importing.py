from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from annmark.cli import options
from annmark.cli.options import given, output_option
from annmark.cli.printing import print_json, print_written

if TYPE_CHECKING:
    from annmark.data.profile import Profile


def command(
    vectors: Annotated[
        Path, Argument(metavar="VECTORS", help="A file of vectors, or a folder of Parquet files.")
    ],
    output: Annotated[Path, output_option("The .hdf5 file to write.")],
    metric: options.MetricName = None,
    queries: Annotated[
        Path | None, Option(metavar="FILE", help="Query vectors, in any of the formats.")
    ] = None,
    truth: Annotated[
        Path | None, Option(metavar="FILE", help="Neighbours to check against the exact.")
    ] = None,
    attributes: options.Attributes = None,
    query_attributes: Annotated[
        Path | None, Option(metavar="FILE", help="The same, for the queries.")
    ] = None,
    qrels: Annotated[
        Path | None, Option(metavar="FILE", help="Relevance labels, by your own ids.")
    ] = None,
    id_column: options.IdColumn = None,
    vector_column: options.VectorColumn = None,
    hold_out: Annotated[
        int | None,
        Option(metavar="N", min=1, help="Rows to take as queries: a tenth, at most 10,000."),
    ] = None,
    seed: options.Seed = None,
    in_place: Annotated[
        bool | None, Option("--in-place/--copy", help="Refer to the file; the default above 8 GiB.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Turn your own vectors into a dataset with exact truth."""
    import msgspec

    from annmark.studies.importing import import_dataset

    profile = import_dataset(
        vectors,
        output,
        metric,
        queries=queries,
        truth=truth,
        attributes=attributes,
        query_attributes=query_attributes,
        qrels=qrels,
        id_column=id_column,
        vector_column=vector_column,
        hold_out=hold_out,
        in_place=in_place,
        **given(seed=seed),
    )
    if as_json:
        print_json({"output": str(output), **msgspec.to_builtins(profile)})
    else:
        _print_profile(profile)
    print_written(output)


def _print_profile(profile: "Profile") -> None:
    intrinsic, contrast = profile.intrinsic_dimension, profile.relative_contrast
    lines = {
        "Rows": f"{profile.rows:,}",
        "Dimension": f"{profile.dimension:,} ({profile.dtype}, {profile.metric})",
        "Duplicates": f"{profile.duplicates:,}",
        "Zero vectors": f"{profile.zero_vectors:,}",
        "Queries": f"{profile.queries:,} ({profile.queries_in_base:,} also in the base, "
        f"{profile.zero_queries:,} zero)",
        "Intrinsic dimension": f"{intrinsic:.1f} (higher is harder)" if intrinsic else "undefined",
        "Relative contrast": f"{contrast:.2f} (nearer 1 is harder)" if contrast else "undefined",
        "Attributes": ", ".join(f"{n} ({kind})" for n, kind in profile.attributes.items()),
    }
    for name, value in lines.items():
        print(f"{name:<21}{value or 'none'}")
