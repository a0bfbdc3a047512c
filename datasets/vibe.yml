description: Embeddings from VIBE, the Vector Index Benchmark for Embeddings.
terms: Not stated. See the source of each set.
metric: cosine
file: https://huggingface.co/datasets/vector-index-bench/vibe/resolve/main/{name}.hdf5
sets:
  agnews-mxbai-1024-euclidean: {rows: 769_382, dimension: 1024, metric: euclidean}
  arxiv-nomic-768-normalized: {rows: 1_344_643, dimension: 768}
  dpr-jina-768-normalized: {rows: 20_969_760, dimension: 768}
  glove-200-cosine: {rows: 1_192_514, dimension: 200}
  gooaq-distilroberta-768-normalized: {rows: 1_475_024, dimension: 768}
  imagenet-clip-512-normalized: {rows: 1_281_167, dimension: 512}
  inaturalist-resnet-2048-cosine: {rows: 499_000, dimension: 2048}
  landmark-dino-768-cosine: {rows: 760_757, dimension: 768}
  landmark-nomic-768-normalized: {rows: 760_757, dimension: 768}
  msmarco-qwen-1024-normalized: {rows: 8_840_823, dimension: 1024}
  yahoo-minilm-384-normalized: {rows: 677_305, dimension: 384}
  # The queries of these come from another distribution than the base.
  cqadupstack-lemur-2048-ip: {rows: 457_149, dimension: 2048, metric: ip}
  cqadupstack-muvera-5120-ip: {rows: 457_149, dimension: 5120, metric: ip}
  hotpotqa-harrier-640-normalized: {rows: 5_233_329, dimension: 640}
  imagenet-align-640-normalized: {rows: 1_281_167, dimension: 640}
  laion-clip-512-normalized: {rows: 1_000_448, dimension: 512}
  llama-128-ip: {rows: 256_921, dimension: 128, metric: ip}
  yandex-200-cosine: {rows: 1_000_000, dimension: 200}
  yi-128-ip: {rows: 187_843, dimension: 128, metric: ip}
