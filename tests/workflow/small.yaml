# Every study and environment but for text embedding, in about a minute: for the checks in .ci/.
kmeans:
  datasets: [iris]
  methods: [QK-H, QK-QFT]
  seeds: 3
  resamples: 3
features:
  datasets: [wine]
  k: [3, 6]
instances:
  datasets: [wine]
  methods: [bcos]
  keep: [0.25, 0.5]
medoids:
  datasets: [wine]
  seeds: 2
  candidates: [kmedoids, hdbscan]
  reductions: [none]
solvers:
  datasets: [wine]
  seeds: 2
  penalties: [0.1, 2]
