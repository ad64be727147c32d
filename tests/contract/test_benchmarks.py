"""The arithmetic behind the published figures."""

from benchmarks import results, tables
from benchmarks.harness import OURS, Case, faster, paired_ratio, race, within


def test_a_ratio_pairs_the_times_of_each_round():
    # The best of each side would give 0.25, since the peer had no turn when the host was quick.
    times = {OURS: [4, 5, 6, 1], "peer": [4, 10, 8]}
    assert paired_ratio(times, "peer") == (0.625, 0.75, 0.875)


def test_contenders_take_turns_and_a_peer_is_its_fastest_alternative(monkeypatch):
    def ours(): ...
    def slow(): ...
    def quick(): ...

    seconds, order = {ours: 0.1, slow: 0.9, quick: 0.2}, []
    monkeypatch.setattr("benchmarks.harness.rest", lambda: None)
    monkeypatch.setattr(
        "benchmarks.harness.typical_time", lambda call, _: order.append(call) or seconds[call]
    )
    assert race({OURS: ours, "peer": (slow, quick)}, 4) == {OURS: [0.1] * 4, "peer": [0.2] * 4}
    assert order[3:] == [ours, quick, slow] * 3 + [ours, quick]


def test_a_row_shows_every_missed_target():
    cases = [Case(name, dict, (faster(factor, "peer"),)) for name, factor in (("a", 2), ("b", 5))]
    row = tables.time_row("both", cases, [{OURS: [1], "peer": [3]}, {OURS: [1], "peer": [3]}])
    assert row == "| both | 1 s | 3.0x as fast as peer | ≥ 2-5x **missed in 1 of 2** |"
    case = Case("c", dict, (within(1.3, "peer"),))
    assert tables.time_row("c", [case], [{OURS: [3], "peer": [2]}]).endswith("1.3x **missed** |")


def test_saving_a_case_keeps_the_others(tmp_path):
    path = tmp_path / "results.json"
    for name, time in (("R²", 1.0), ("MAE", 2.0), ("R²", 3.0)):
        results.save(path, "Functions", name, {OURS: [time]})
    assert results.load(path) == {"Functions": {"R²": {OURS: [3.0]}, "MAE": {OURS: [2.0]}}}
