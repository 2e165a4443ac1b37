#!/bin/sh
# properties = {properties}
# The status command reads this mark once the scheduler has forgotten the job.
marks=$PBS_O_WORKDIR/.snakemake/unfinished-jobs
[ -z "$PBS_O_WORKDIR" ] || {{ mkdir -p "$marks" && touch "$marks/$PBS_JOBID"; }}
({exec_job}) || exit 1
rm -f "$marks/$PBS_JOBID"
