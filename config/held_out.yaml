# The half of each suite on which no default was developed: every second name, in alphabetical order.
#   snakemake --cores 8 --configfile config/suites.yaml config/held_out.yaml

results: results/held_out

kmeans:
  datasets:
    [aggregation, chainlink, ecoli, flame, hepta, jain, pathbased, s1, sonar, statlog, tetra, wingnut]

features:
  datasets: [BASEHOCK, GLIOMA, leukemia, madelon, PCMAC, Yale]

instances:
  datasets:
    [banana, contraceptive, letter, mammographic, mushroom, page-blocks0, pima, splice, tic-tac-toe,
     vehicle]
