# Run with: qmlbench --cores 8 --configfile THIS_FILE

results: results/own/my_data

datasets:
  my_data:
    path: my_data.csv # or TSV, Excel, Parquet, JSON, ARFF, MATLAB, NPY; also gzipped
    label: species # without labels, delete this line and the `features` and `instances` sections
    # id: sample
    # ignore: [batch, comment]
    # text: review # embed this column instead of using the others
    # group: patient # rows that must stay in one fold
    # time: date # test on later rows than those trained on
    # k: 3
    # preprocess: [standardise, pca: 4]

# An example of each kind. For the built-in methods alone, delete every `methods` in this file.
methods:
  gmm: { class: sklearn.mixture.GaussianMixture, family: classical, params: { n_init: 3 } }
  anova: { class: sklearn.feature_selection.SelectKBest, family: classical }
  overlap: { class: "my_methods.py:AngleOverlap", family: quantum, twin: K }
  correlation:
    class: my_methods.py:CorrelationQubo
    family: quantum
    params: { redundancy: [0.5, 2] } # a list makes a sweep
  spread: { class: "my_methods.py:SpreadQubo", family: quantum }
  typical: { class: "my_methods.py:TypicalRows", family: classical }
  subsets: { class: "my_methods.py:RandomSubsets", family: classical, params: { num_reads: 500 } }

kmeans:
  datasets: [my_data]
  methods: [usual, gmm, overlap]
medoids:
  datasets: [my_data]
  methods: [usual, gmm, spread]
features:
  datasets: [my_data]
  methods: [usual, anova, correlation]
instances:
  datasets: [my_data]
  methods: [usual, typical, spread]
solvers:
  datasets: [my_data]
  methods: [usual, subsets]
