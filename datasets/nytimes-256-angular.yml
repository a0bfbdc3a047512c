description: Projected bags of words of news articles, with duplicates and zero vectors.
terms: CC BY 4.0 (unconfirmed)
metric: cosine
rows: 290_000
dimension: 256
file: https://ann-benchmarks.com/{name}.hdf5
