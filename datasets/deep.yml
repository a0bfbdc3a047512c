description: Yandex's DEEP image embeddings.
terms: CC BY 4.0
metric: euclidean
dimension: 96
base: https://storage.yandexcloud.net/yandex-research/ann-datasets/DEEP/base.1B.fbin
queries: https://storage.yandexcloud.net/yandex-research/ann-datasets/DEEP/query.public.10K.fbin
sets:
  deep-10M:
    rows: 10_000_000
    truth: https://dl.fbaipublicfiles.com/billion-scale-ann-benchmarks/GT_10M/deep-10M
  deep-100M:
    rows: 100_000_000
    truth: https://dl.fbaipublicfiles.com/billion-scale-ann-benchmarks/GT_100M/deep-100M
  deep-1B:
    rows: 1_000_000_000
    truth: https://storage.yandexcloud.net/yandex-research/ann-datasets/deep_new_groundtruth.public.10K.bin
