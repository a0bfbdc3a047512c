metrics: [euclidean, cosine, ip, hamming]
environment: {library: usearch}
by_default: false
build:
  connectivity: {default: 16, low: 4, high: 96}
  expansion_add: {default: 100, low: 100, high: 800}
  # Left to itself, usearch picks a type by the processor.
  storage: = 'b1' if metric == 'hamming' else 'f32'
search:
  expansion: {default: "= max(k, 64)", low: = k, high: "= max(k, min(rows, 8192))"}
