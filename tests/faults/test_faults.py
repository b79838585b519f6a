"""One short round of the fault harness."""

from faults.rounds import api_server, play, totals


def test_the_log_survives_every_fault_on_one_server_and_on_three(tmp_path):
    with api_server(tmp_path / "kube") as kube:
        kube.install_crds()
        runs = play(kube, tmp_path, seeds=(2, 3))
    assert {(run.seed, run.setup): run.failures for run in runs} == {(2, "system"): {}, (3, "cluster"): {}}
    counts = totals(runs)
    assert len([name for name in counts if name.startswith("faults: ")]) == 6
    assert counts["gaps"] > 0
    assert counts["changes"] > counts["changes covered by gaps"]
