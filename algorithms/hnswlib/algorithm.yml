metrics: [euclidean, cosine, ip]
environment: {library: hnswlib}
filters: rows
build:
  # More links pay where a search has to be long, and fewer where it is as short as it can be.
  M: {default: 16, low: 4, high: 96, raise_if: "= ef > max(2 * k, 40)", lower_if: "= ef < max(1.5 * k, 20)"}
  ef_construction:
    {default: "= max(100, 4 * M)", low: 100, high: 1000, raise_if: "= ef > max(4 * k, 2 * ef_construction)", lower_if: false}
  seed: 100
search:
  ef: {default: "= max(k, 64)", low: = k, high: "= max(k, min(rows, 8192))"}
