# snakemake --profile profiles/cluster      (needs the `cluster` extra)
# For any scheduler with a submit command. This one is for PBS: change a copy of this folder
# to suit yours.
executor: cluster-generic
cluster-generic-submit-cmd: >-
  qsub -V -l select=1:ncpus={threads}:mem={resources.mem_mb}mb -l walltime={resources.runtime}:00
# Without this, Snakemake waits for ever on a job that the scheduler killed. It gets a job's id.
# It is written out here because Snakemake cannot run a script whose path has a space.
cluster-generic-status-cmd: |-
  status() {
    unfinished=.snakemake/unfinished-jobs/$1
    command -v qstat >/dev/null || { echo "qstat is not on the PATH." >&2; exit 1; }
    reply=$(qstat -f -x "$1" 2>&1) || reply=$(qstat -f "$1" 2>&1)
    case $reply in
      *"job_state = F"*)
        case $reply in *"Exit_status = 0"*) echo success ;; *) echo failed ;; esac ;;
      # PBS keeps no history by default, so the job script leaves a mark until it succeeds.
      # A job that never started fails on its missing outputs.
      *"Unknown Job"* | *"Job has finished"*)
        if [ -f "$unfinished" ]; then echo failed; else echo success; fi ;;
      # This includes a server that does not answer just now.
      *) echo running ;;
    esac
  }
  status
jobscript: jobscript.sh
cluster-generic-cancel-cmd: qdel
jobs: 200
# Memory and time requests double at each retry. Jobs that pay for hardware are never retried.
retries: 2
latency-wait: 60
# How many tiny jobs share one submission.
group-components:
  builtin: 8
  tables: 8
  figures: 8
