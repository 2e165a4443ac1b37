# Sourced by the checks that run a small config somewhere else and compare it with a local run.
set -euo pipefail
checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
make --silent --directory "$checkout" .venv/ready
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
small=(--configfile "$checkout/tests/workflow/small.yaml" --quiet rules progress)

# Fails unless the tables under the given results folder equal those of a plain local run.
expect_local_results() {
    cd "$checkout"
    .venv/bin/snakemake --cores 8 --config results=results/small "${small[@]}"
    .venv/bin/python scripts/compare_results.py results/small "$1"
}
