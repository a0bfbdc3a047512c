statement: On a billion MS Turing vectors, the faiss baseline reaches recall@10 0.703611 at 10,000 QPS.
source:
  by: The organisers of the NeurIPS'21 billion-scale competition, track 1
  where: neurips21/t1_t2/README.md in https://github.com/harsha-simhadri/big-ann-benchmarks
dataset: msturing-1B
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
    recall: 0.703611
    at_qps: 10000
    marks: {puck-t1 (after the deadline): 0.793812, kst_ann_t1: 0.756419}
