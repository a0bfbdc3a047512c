statement: On a billion DEEP vectors, the faiss baseline reaches recall@10 0.65028 at 10,000 QPS.
source:
  by: The organisers of the NeurIPS'21 billion-scale competition, track 1
  where: neurips21/t1_t2/README.md in https://github.com/harsha-simhadri/big-ann-benchmarks
dataset: deep-1B
rows: 1000000000
metric: euclidean
k: 10
recall_definition: annmark
mode: batch
hardware: {name: Azure Standard_F32s_v2, vcpus: 32, memory_gib: 64}
stand_ins:
  - faiss-ivfpq, which reranks and is not held to 64 GB, stands in for the baseline's compressed
    index, such as OPQ64_128,IVF1048576_HNSW32,PQ64x4fsr
assertions:
  - of: faiss-ivfpq
    recall: 0.65028
    at_qps: 10000
    # From the raw runs. The organisers' table gives kst_ann_t1 0.71219, its figure on BIGANN.
    marks: {kst_ann_t1: 0.75189, puck-t1: 0.72255}
