description: Yandex's image embeddings, with text embeddings as queries.
terms: CC BY 4.0
metric: ip
dimension: 200
base: https://storage.yandexcloud.net/yandex-research/ann-datasets/T2I/base.1B.fbin
queries: https://storage.yandexcloud.net/yandex-research/ann-datasets/T2I/query.public.100K.fbin
sets:
  text2image-1M:
    rows: 1_000_000
  text2image-10M:
    rows: 10_000_000
    truth: https://dl.fbaipublicfiles.com/billion-scale-ann-benchmarks/GT_10M/text2image-10M
  text2image-100M:
    rows: 100_000_000
    truth: https://dl.fbaipublicfiles.com/billion-scale-ann-benchmarks/GT_100M/text2image-100M
  text2image-1B:
    rows: 1_000_000_000
    truth: https://storage.yandexcloud.net/yandex-research/ann-datasets/t2i_new_groundtruth.public.100K.bin
