metrics: [euclidean, cosine, ip, hamming]
dtypes: [float16, float32, float64, uint8, int8]
filters: rows
build: {}
search: {}
by_default: = rows * dimension <= 2e7
