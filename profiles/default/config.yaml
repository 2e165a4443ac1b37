# Snakemake reads this profile by itself.
rerun-incomplete: true
# One bad dataset must not cost the report on the others.
keep-going: true
# The workflow locks its results folder itself, with a lock that a killed run does not leave behind.
nolock: true
# The ILP scheduler takes longer to choose than most jobs here take to run.
scheduler: greedy
