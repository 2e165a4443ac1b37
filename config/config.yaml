# The default run: offline, on data that ships with scikit-learn or is generated.
# config/README.md lists every key. Override any with --configfile FILE or --config KEY=VALUE.

datasets:
  # The first paper's six sets, in its order of preprocessing: PCA comes before standardising.
  iris:
    builtin: iris
    preprocess: [standardise, linf]
    credit: Fisher (1936), through scikit-learn
    cite: fisher1936
  noisy_iris:
    builtin: noisy_iris
    preprocess: [standardise, linf]
    credit: Iris with seeded Gaussian noise
    cite: fisher1936
  wine:
    builtin: wine
    preprocess: [pca: 4, standardise, linf]
    credit: Forina et al., through scikit-learn
    cite: kelly2023
  breast_cancer:
    builtin: breast_cancer
    preprocess: [pca: 4, standardise, linf]
    credit: Wolberg, Street and Mangasarian (1995), through scikit-learn
    cite: kelly2023
  blobs:
    builtin: blobs
    preprocess: [standardise, linf]
    credit: Generated
  moons:
    builtin: moons
    preprocess: [standardise, linf]
    credit: Generated

  diabetes:
    builtin: diabetes
    credit: Efron et al. (2004), through scikit-learn
    cite: efron2004
  digits:
    builtin: digits
    credit: Alpaydin and Kaynak (1998), through scikit-learn
    cite: kelly2023
  digits_ranking:
    builtin: digits_ranking
    credit: Derived from digits; not a real search log
    cite: kelly2023
  digits_search:
    builtin: digits_search
    credit: Derived from digits, as query by example
    cite: kelly2023
  generated_catalog:
    builtin: generated_catalog
    credit: Generated; not real listeners

kmeans:
  datasets: [iris, noisy_iris, wine, breast_cancer, blobs, moons]

features:
  datasets: [breast_cancer, digits, diabetes, digits_ranking, generated_catalog]

instances:
  datasets: [digits]

medoids:
  datasets: [digits_search]

# The solver comparison, on the QUBOs that the three selection studies build for these.
solvers:
  datasets: [digits, digits_search]
