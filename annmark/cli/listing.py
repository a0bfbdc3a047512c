from annmark.cli import options
from annmark.cli.printing import print_json, print_section


def command(catalog: options.Catalogs = None, as_json: options.Json = False) -> None:
    """Show the algorithms and datasets, and why any is unavailable."""
    from humanfriendly import format_size

    from annmark.report.page import Section, Table
    from annmark.studies.inventory import inventory

    found = inventory(catalog or ())
    if as_json:
        print_json(found)
        return
    algorithms = [
        [
            a["name"],
            ", ".join(a["metrics"]),
            ", ".join(a["installed"]) or a["unavailable"] or "on first use",
        ]
        for a in found["algorithms"]
    ]
    datasets = [
        [
            d["name"],
            f"{d['rows']:,} x {d['dimension']}",
            format_size(d["vector_bytes"]),
            d["metric"],
            d["terms"].partition(". ")[0],
        ]
        for d in found["datasets"]
    ]
    tables = [
        Table("Algorithms", ["name", "metrics", "installed"], algorithms),
        Table("Datasets", ["name", "vectors", "size", "metric", "terms"], datasets),
    ]
    print_section(Section("Catalog", tables=tables))
