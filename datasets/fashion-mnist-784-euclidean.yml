description: The pixels of Zalando's images of clothes.
terms: MIT
metric: euclidean
rows: 60_000
dimension: 784
file: https://ann-benchmarks.com/{name}.hdf5
