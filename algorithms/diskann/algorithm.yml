metrics: [euclidean, cosine, ip]
dtypes: [float32, uint8, int8]
environment: {library: diskann, python: "3.11", platforms: [linux-x86_64]}
shared: [diskann_index.py, geometry.py]
filters: labels
build:
  graph_degree:
    {default: 32, low: 16, high: 128, raise_if: "= complexity > max(2 * k, 40)", lower_if: "= complexity < max(3 * k, 40)"}
  complexity: {default: "= max(100, graph_degree)", low: 100, high: 400, raise_if: "= complexity > max(4 * k, 100)"}
  alpha: 1.2
search:
  complexity: {default: "= max(k, 64)", low: = k, high: "= max(k, min(rows, 8192))"}
