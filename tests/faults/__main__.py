import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from .rounds import api_server, play, totals

parser = argparse.ArgumentParser("make faults", description="Runs the bridge under seeded faults.")
parser.add_argument("--runs", type=int, default=4)
parser.add_argument("--seed", type=int, default=0, help="of the first run; the others count up from it")
parser.add_argument("--together", type=int, default=8, help="how many runs go side by side")
options = parser.parse_args()
if min(options.runs, options.together) < 1:
    parser.error("--runs and --together must be at least 1")

folder = Path(tempfile.mkdtemp(prefix="schedlog-faults-"))
seeds = range(options.seed, options.seed + options.runs)
runs = []
with api_server(folder / "kube") as kube:
    kube.install_crds()
    for first in range(0, len(seeds), options.together):
        together = seeds[first : first + options.together]
        for run in play(kube, folder, together):
            runs.append(run)
            if run.failures:
                print(f"FAILED: seed {run.seed} on NATS {run.setup}; its logs are in {run.folder}")
                print(f"  again: --seed {together[0]} --runs {len(together)} --together {len(together)}")
            for check, faults in run.failures.items():
                print(f"  {check}: {len(faults)}", *faults[:5], sep="\n    ")
        print(f"{len(runs)} of {len(seeds)} runs done, {totals(runs)['failures']} failed", flush=True)

for name, value in totals(runs).items():
    print(f"{name:34}{value:>8}")
if any(run.failures for run in runs):
    sys.exit(1)
shutil.rmtree(folder)
