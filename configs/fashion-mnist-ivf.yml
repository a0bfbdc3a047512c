# The faiss IVF settings whose recall@10 a 2021 run of ann-benchmarks published.
datasets: [fashion-mnist-784-euclidean]
convention: ann-benchmarks
modes: [batch]
algorithms:
  faiss-ivf:
    - {build: {nlist: 256}, search: {nprobe: [1, 5, 10, 50]}}
    - {build: {nlist: 64}, search: {nprobe: [1, 50]}}
