import copy
import pickle
import threading

import gymnasium
import pytest
from gymnasium.envs.registration import EnvSpec

import tabrl

pytestmark = pytest.mark.interpreted

Q = tabrl.QLearning(alpha=1, epsilon=1)
MOST = 1


def walk():
    return tabrl.Simulator(lambda rng: 0, lambda s, a, rng: ((s + a) % 5, rng.random(), False), 5, 2, max_steps=4)


SOURCES = [walk(), tabrl.MDP([[[(0.5, 0, 1, False), (0.5, 0, 2, False)]] * 2], max_steps=4)]


def played(env):
    return [env.step(1)[:4] for _ in range(3)]


@pytest.mark.parametrize("source", SOURCES, ids=str)
@pytest.mark.parametrize(
    "twin_of", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))], ids=["copy", "pickle"]
)
def test_a_copy_goes_on_as_the_original_does(source, twin_of):
    env = source.to_gymnasium()
    env.reset(seed=0)
    env.step(1)
    twin = twin_of(env)
    assert played(twin) == played(env)
    assert (twin.reset()[0], played(twin)) == (env.reset()[0], played(env))


@pytest.mark.parametrize("source", SOURCES, ids=str)
def test_its_spec_makes_it_again_from_json(source):
    env = source.to_gymnasium()
    again = gymnasium.make(EnvSpec.from_json(env.spec.to_json()))
    assert (again.reset(seed=3)[0], played(again)) == (env.reset(seed=3)[0], played(env))
    assert "compiled" in tabrl.train(again, Q, steps=5).origin.how


@pytest.mark.parametrize("source", SOURCES, ids=str)
def test_wrappers_know_its_time_limit(source):
    env = gymnasium.wrappers.TimeAwareObservation(source.to_gymnasium(), flatten=False, normalize_time=True)
    env.reset(seed=0)
    assert [observation["time"].item() for observation, *_ in played(env)] == [0.25, 0.5, 0.75]


def test_a_source_that_cannot_be_pickled_still_has_a_spec():
    lock = threading.Lock()
    env = tabrl.Simulator(lambda rng: 0, lambda s, a, rng: (0, lock.locked(), False), 1, 1, max_steps=4).to_gymnasium()
    assert (env.spec.max_episode_steps, env.spec.entry_point) == (4, None)


@pytest.mark.filterwarnings("ignore::UserWarning")  # Minari asks for an author and the like
@pytest.mark.parametrize("source", SOURCES, ids=str)
def test_minari_collects_from_it_and_recovers_it(source, tmp_path, monkeypatch):
    minari = pytest.importorskip("minari")
    pytest.importorskip("jax")  # for its collector
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    collector = minari.DataCollector(source.to_gymnasium(), record_infos=True)
    collector.reset(seed=0)
    steps = played(collector)
    dataset = collector.create_dataset("walk-v0")
    assert dataset[0].rewards.tolist() == [step[1] for step in steps]
    recovered = dataset.recover_environment()
    recovered.reset(seed=0)
    assert played(recovered) == steps


def test_it_follows_a_source_that_is_changed(monkeypatch):
    def pays():
        """As stepped by hand, stepped by tabrl, and compiled."""
        env.reset()
        by_hand = env.step(1)[1]
        return [by_hand, *(tabrl.train(one, Q, steps=50, seed=0).v[0] for one in (gymnasium.Wrapper(env), env))]

    source = tabrl.Simulator(lambda rng: 0, lambda s, a, rng: (0, a, True), 1, 3, legal=lambda s, a: a <= MOST)
    env = source.to_gymnasium()
    assert pays() == [1, 1, 1]
    source.step = lambda s, a, rng: (0, 10 * a, True)
    assert pays() == [10, 10, 10]
    monkeypatch.setitem(globals(), "MOST", 2)
    assert pays() == [10, 20, 20]
    assert env.reset()[1]["action_mask"].tolist() == [1, 1, 1]


@pytest.mark.parametrize("on_class", [False, True])
def test_a_patched_one_is_stepped(on_class, monkeypatch):
    env = SOURCES[1].to_gymnasium()
    monkeypatch.setattr(type(env) if on_class else env, "move", lambda *arguments: (0, 7.0, True))
    assert tabrl.train(env, Q, episodes=1).returns.tolist() == [7]
