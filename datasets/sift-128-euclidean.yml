description: SIFT image descriptors from TEXMEX.
terms: CC0 (unconfirmed)
metric: euclidean
rows: 1_000_000
dimension: 128
file: https://ann-benchmarks.com/{name}.hdf5
