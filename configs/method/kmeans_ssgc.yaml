_target_: neuromap_pyg.clustering.EmbeddingKMeans
num_clusters: num_classes
embedding: ssgc
