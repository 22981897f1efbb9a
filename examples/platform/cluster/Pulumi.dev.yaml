config:
  cluster:clusterName: main
