import json
import re
import sys

import pytest

from tabrl.cli import main

pytestmark = pytest.mark.interpreted

CLICKS = "slot,item,click,propensity_score\n" + "1,0.5,1,0.25\n1,1.5,0,0.75\n1,1.5,0,0.75\n1,1.5,1,0.75\n" * 200
READ = ["clicks.csv", "--bandit", "--state", "slot", "--action", "item", "--reward", "click"]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "clicks.csv").write_text(CLICKS)

    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["tabrl", *arguments])
        with pytest.raises(SystemExit) as stop:
            main()
        output, errors = capsys.readouterr()
        assert stop.value.code == status, errors
        return errors if status else json.loads(output) if "--json" in arguments else output

    return run


def test_evaluate_prints_the_value_and_its_diagnostics(run):
    found = run("evaluate", *READ, "--policy", "uniform", "--json")
    assert found["low"] < found["value"] == pytest.approx((1 + 1 / 3) / 2) and found["value"] < found["high"]
    assert (found["ess"], found["unsupported"], found["logged"]) == pytest.approx((800**2 / (200 * 16 / 3), 0, 0.5))
    text = run("evaluate", *READ, "--policy", "uniform", "--method", "all", "--return-range", "-1,2")
    assert "wpdis 0.6667" in text
    assert "from -1 to 2" in text
    spanned = run("evaluate", *READ, "--policy", "uniform", "--actions", "0.5", "--actions", "9", "--json")
    assert spanned["unsupported"] == 0.5


def test_a_typed_policy_is_evaluated(run, tmp_path):
    (tmp_path / "plan.csv").write_text("state,action\n1,1.5\n")
    assert run("evaluate", *READ, "--policy", "plan.csv", "--json")["value"] == pytest.approx(1 / 3)


@pytest.mark.parametrize("out", ["policy.npz", "policy.csv"])
def test_a_trained_policy_is_judged_as_its_training_judged_it(run, out):
    trained = run("train", *READ, "--out", out, "--seed", "0", "--json")
    assert trained["improved"]
    found = run("evaluate", *READ, "--policy", out, "--json")
    assert (found["value"], found["episodes"], found["low"]) == (pytest.approx(1), 800, trained["estimate"]["low"])


@pytest.mark.parametrize("out", ["policy.npz", "policy.csv"])
def test_a_tree_is_printed_as_rules_and_read_back(run, tmp_path, out):
    for name, shift in (("old.csv", 0.25), ("new.csv", 0.75)):
        rows = "".join(f"{x + shift},{'ab'[x % 2]},{int(x % 2 == (x >= 200))},1\n" for x in range(400))
        (tmp_path / name).write_text(f"age,action,reward,n\n{rows}7,a,,1\n")
    flags = ["--bandit", "--state", "age", "--weight", "n", "--missing-reward", "1"]
    text = run("train", "old.csv", *flags, "--out", out, "--seed", "0")
    assert re.search(r"rule 1 +if age < (19\d|20\d): 'a'", text)
    assert run("evaluate", "old.csv", *flags, "--policy", out, "--json")["episodes"] == 201
    assert run("evaluate", "new.csv", *flags, "--policy", out, "--json")["value"] > 0.97
    assert out.endswith(".csv") or "if age >= " in run("show", out)


def test_the_reading_flags_reach_the_reader(run, tmp_path):
    (tmp_path / "visits.csv").write_text("who,t,age,ward,a,r\n1,9,30.5,x,go,\n1,2,70.5,x,go,1\n1,1,71.5,y,,2\n")
    flags = ["--episode", "who", "--time", "", "--state", "age", "--state", "ward", "--bins", "age=65,"]
    text = run("predict", "visits.csv", *flags, "--reward-on", "arrival", "--ends", "terminated", "--gamma", "1")
    assert "2 steps in 1 episodes (1 terminated, 0 truncated), mean return 3" in text
    assert '"age" is cut at 65' in text


def test_evaluate_works_on_a_task(run, tmp_path):
    (tmp_path / "task.py").write_text("import tabrl\ncoin = tabrl.MDP([[[(1, 0, 0, True)], [(1, 0, 3, True)]]])\n")
    assert run("evaluate", "task.py:coin", "--policy", "uniform", "--json")["value"] == pytest.approx(1.5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["clicks.csv", "--policy", "uniform"], "no column for the state (name it with --state)"),
        ([READ[0], *READ[2:], "--policy", "uniform"], "give --bandit if each row"),
        ([*READ, "--policy", "none.csv"], "no file none.csv"),
        ([*READ, "--policy", "uniform", "--episodes", "5"], "no meaning for a log"),
        ([*READ, "--policy", "uniform", "--bins", "3", "--bins", "4"], "each must name its column"),
        (["Taxi-v4", "--policy", "uniform", "--bandit"], "Taxi-v4 is not a log file"),
    ],
)
def test_a_mistake_gives_one_message(run, arguments, message):
    errors = run("evaluate", *arguments, status=2)
    assert message in errors
    assert errors.count("\n") == 1


def test_one_action_is_a_policy_and_may_be_the_baseline(run):
    found = run("evaluate", *READ, "--policy", "0.5", "--baseline", "1.5", "--json")
    assert (found["value"], found["baseline"], found["gain"]["value"]) == pytest.approx((1, 1 / 3, 2 / 3))
    assert "the baseline is worth 0.3333; gain 0.6667" in run("evaluate", *READ, "--policy", "0.5", "--baseline", "1.5")
    assert "no such action. The actions include '0.5', '1.5'" in run("evaluate", *READ, "--policy", "2", status=2)
    assert run("evaluate", "random_walk", "--policy", "1", "--gamma", "1", "--json")["value"] == 1


def test_actions_may_be_given_by_state(run, tmp_path):
    (tmp_path / "menu.csv").write_text("s,a,r\n" + "1,tea,1\n1,pie,0\n2,tea,1\n2,jam,1\n" * 100)
    flags = ["--actions", "tea", "--actions", "1=pie", "--actions", "2=jam"]
    found = run("evaluate", "menu.csv", "--bandit", "--policy", "uniform", *flags, "--json")
    assert (found["value"], found["unsupported"]) == (pytest.approx(0.75), 0)


def test_amounts_units_and_one_actions_probability(run, tmp_path):
    rows = "".join(f"{user},{'AB'[user % 2]},10,{user % 3},3,0.5\n" for user in range(30) for _ in range(10))
    (tmp_path / "sales.csv").write_text("user,action,price,tip,fee,prob\n" + rows)
    flags = ["sales.csv", "--bandit", "--reward", "price", "--reward", "tip", "--cost", "fee", "--probability-of", "B"]
    by_row, by_user = (
        run("evaluate", *flags, *more, "--policy", "A", "--json") for more in (["--unit", ""], ["--unit", "user"])
    )
    assert by_row["value"] == by_user["value"] == pytest.approx(8)
    assert by_user["high"] - by_user["low"] > 2.5 * (by_row["high"] - by_row["low"])


@pytest.mark.parametrize("out", ["policy.npz", "policy.csv"])
def test_a_new_log_is_read_in_the_policys_bins(run, tmp_path, out):
    for name, shift in (("old.csv", 0.25), ("new.csv", 0.5)):
        rows = "".join(f"{x + shift},{x % 2},{int(x % 2 == (x >= 200))}\n" for x in range(400))
        (tmp_path / name).write_text("state,action,reward\n" + rows)
    run("train", "old.csv", "--bandit", "--bins", "2", "--out", out, "--seed", "0")
    assert run("evaluate", "new.csv", "--bandit", "--policy", out, "--json")["value"] == pytest.approx(1)
