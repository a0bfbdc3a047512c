metrics: [euclidean, cosine, ip]
environment: {library: faiss}
shared: [faiss_index.py, geometry.py]
filters: rows
build:
  nlist: {default: = power_of_two(sqrt(rows)), low: 1, high: = power_of_two(rows / 40)}
  dims_per_block:
    default: 2
    low: 1
    high: = min(dimension, 8)
    # Finer codes slow the scan, and can save only the rerank.
    lower_if: = nprobe * rows / nlist < 30 * k * k_factor
  residuals: false
  refine: Flat
  seed: 1234
search:
  nprobe: {default: = sqrt(nlist), low: 1, high: = nlist}
  k_factor: {default: 10, low: 2, high: "= min(256, rows / k)"}
