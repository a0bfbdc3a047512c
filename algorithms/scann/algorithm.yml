metrics: [euclidean, cosine, ip]
environment: {library: scann, platforms: [linux-x86_64, linux-aarch64]}
shared: [geometry.py]
build:
  num_leaves: {default: = round(1.5 * sqrt(rows)), low: 1, high: = rows / 40}
  dims_per_block:
    default: 2
    low: 1
    high: = min(dimension, 8)
    # Finer codes slow the scan, and can save only the rerank.
    lower_if: = leaves * rows / num_leaves < 30 * reorder
  anisotropic_threshold: = 0.2 if metric != 'euclidean' else None
  training_sample_size: = min(rows, max(250000, 100 * num_leaves))
  soar_lambda: null
search:
  leaves: {default: = num_leaves / 20, low: 1, high: = num_leaves}
  reorder: {default: = 10 * k, low: = 2 * k, high: "= min(256 * k, rows)"}
