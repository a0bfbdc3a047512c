metrics: [euclidean, cosine, ip]
dtypes: [float32, uint8, int8]
environment: {library: diskann, python: "3.11", platforms: [linux-x86_64]}
shared: [diskann_index.py, geometry.py]
build:
  graph_degree: {default: 64, low: 32, high: 128}
  complexity: = max(100, graph_degree)
  pq_bytes: = min(512, ceil(dimension / 3))
  cached_share: 0.0
  build_memory_gib: 16
search:
  complexity: {default: "= max(k, 64)", low: = k, high: "= max(k, min(rows, 2048))"}
  beam_width: 4
