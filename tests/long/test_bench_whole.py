from benching import bench, cells


def test_a_quick_benchmark_measures_every_target_that_has_its_peer(space):
    results = bench(space, "--quick", "--rounds=1")
    failures = {key: cell["reason"] for key, cell in cells(results).items() if cell["reason"]}
    absent = {backend["name"] for backend in results["backends"] if backend["state"] != "ready"}
    assert failures == {}
    assert all(each["measured"] or each["against"] in absent for each in results["targets"])
