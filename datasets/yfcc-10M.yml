description: Embeddings of YFCC100M's images, with tags.
terms: CC BY 4.0
metric: euclidean
rows: 10_000_000
dimension: 192
dtype: uint8
base: https://dl.fbaipublicfiles.com/billion-scale-ann-benchmarks/yfcc100M/base.10M.u8bin
queries: https://dl.fbaipublicfiles.com/billion-scale-ann-benchmarks/yfcc100M/query.public.100K.u8bin
truth: https://dl.fbaipublicfiles.com/billion-scale-ann-benchmarks/yfcc100M/unfiltered.GT.public.ibin
tags:
  base: https://dl.fbaipublicfiles.com/billion-scale-ann-benchmarks/yfcc100M/base.metadata.10M.spmat
  queries: https://dl.fbaipublicfiles.com/billion-scale-ann-benchmarks/yfcc100M/query.metadata.public.100K.spmat
  truth: https://dl.fbaipublicfiles.com/billion-scale-ann-benchmarks/yfcc100M/GT.public.ibin
