# PTAV as Fan and Ling describe it. The three thresholds on the score come with the backbone.
/**:
  ros__parameters:
    tracker: staple
    verifier: siamese
    siamese:
      backbone: dinov2  # The paper's is vgg16, after training: see ptav train.
      interval: 10
      cluster_size: 5
      max_clusters: 10
      gamma: 1.5
