description: SIFT image descriptors.
terms: CC0
metric: euclidean
dimension: 128
dtype: uint8
base: https://dl.fbaipublicfiles.com/billion-scale-ann-benchmarks/bigann/base.1B.u8bin
queries: https://dl.fbaipublicfiles.com/billion-scale-ann-benchmarks/bigann/query.public.10K.u8bin
sets:
  bigann-10M:
    rows: 10_000_000
    truth: https://dl.fbaipublicfiles.com/billion-scale-ann-benchmarks/GT_10M/bigann-10M
  bigann-100M:
    rows: 100_000_000
    truth: https://dl.fbaipublicfiles.com/billion-scale-ann-benchmarks/GT_100M/bigann-100M
  bigann-1B:
    rows: 1_000_000_000
    truth: https://dl.fbaipublicfiles.com/billion-scale-ann-benchmarks/bigann/GT.public.1B.ibin
