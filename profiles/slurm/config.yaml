# snakemake --profile profiles/slurm        (needs the `slurm` extra)
executor: slurm
jobs: 200
# Memory and time requests double at each retry. Jobs that pay for hardware are never retried.
retries: 2
latency-wait: 60
# This works on clusters with and without accounting.
slurm-status-command: squeue
# How many tiny jobs share one submission.
group-components:
  builtin: 8
  tables: 8
  figures: 8
# default-resources:
#   slurm_account: my_account
#   slurm_partition: my_partition
