metrics: [euclidean, cosine]
environment: {library: diskann, python: "3.11", platforms: [linux-x86_64]}
shared: [diskann_index.py, geometry.py]
by_default: false
build:
  graph_degree: {default: 32, low: 16, high: 128}
  complexity: {default: "= max(100, graph_degree)", low: 100, high: 400}
  alpha: 1.2
  consolidate_at: 0.2  # the share of tombstones at which they are cleared; 1 for never
search:
  complexity: {default: "= max(k, 64)", low: = k, high: "= max(k, min(rows, 8192))"}
