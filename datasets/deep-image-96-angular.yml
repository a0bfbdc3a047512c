description: A sample of Yandex's DEEP image embeddings, with a random split.
terms: CC BY 4.0 (unconfirmed)
metric: cosine
rows: 9_990_000
dimension: 96
file: https://ann-benchmarks.com/{name}.hdf5
