"""Gymnasium's classic control tasks as plain simulators, from their equations. The constants are an `env`'s."""

import math
import sys
from typing import Any

from ..simulator import Simulator


def mountain_car(env: Any, actions: list[Any]) -> Simulator:
    """Moore (1990)."""
    left = env.min_position
    right = env.max_position
    fastest = env.max_speed
    force = env.force
    gravity = env.gravity
    goal = env.goal_position
    goal_speed = env.goal_velocity

    def step(state: Any, action: int, rng: Any) -> Any:
        place, speed = state
        speed = min(max(speed + (action - 1) * force - gravity * math.cos(3 * place), -fastest), fastest)
        place = min(max(place + speed, left), right)
        speed = 0.0 if place == left and speed < 0 else speed
        return (place, speed), -1.0, place >= goal and speed >= goal_speed

    return Simulator(lambda rng: (rng.uniform(-0.6, -0.4), 0.0), step, actions=actions)


def cart_pole(env: Any, actions: list[Any]) -> Simulator:
    """Barto, Sutton and Anderson (1983)."""
    gravity = env.gravity
    mass = env.total_mass
    pole = env.masspole
    length = env.length
    moment = env.polemass_length
    force = env.force_mag
    dt = env.tau
    farthest = env.x_threshold
    steepest = env.theta_threshold_radians
    explicit = env.kinematics_integrator == "euler"
    (standing, falling) = (0, -1) if env._sutton_barto_reward else (1, 1)

    def reset(rng: Any) -> Any:
        return rng.uniform(-0.05, 0.05), rng.uniform(-0.05, 0.05), rng.uniform(-0.05, 0.05), rng.uniform(-0.05, 0.05)

    def step(state: Any, action: int, rng: Any) -> Any:
        place, speed, angle, spin = state
        cos, sin = math.cos(angle), math.sin(angle)
        push = ((force if action == 1 else -force) + moment * spin * spin * sin) / mass
        turning = (gravity * sin - cos * push) / (length * (4 / 3 - pole * cos * cos / mass))
        new_speed = speed + dt * (push - moment * turning * cos / mass)
        new_spin = spin + dt * turning
        place, angle = place + dt * (speed if explicit else new_speed), angle + dt * (spin if explicit else new_spin)
        fell = abs(place) > farthest or abs(angle) > steepest
        return (place, new_speed, angle, new_spin), falling if fell else standing, fell

    return Simulator(reset, step, actions=actions)


def acrobot(env: Any, actions: list[Any]) -> Simulator:
    """Sutton (1996), by one step of the Runge-Kutta method."""
    m1 = env.LINK_MASS_1
    m2 = env.LINK_MASS_2
    l1 = env.LINK_LENGTH_1
    c1 = env.LINK_COM_POS_1
    c2 = env.LINK_COM_POS_2
    inertia = env.LINK_MOI
    dt = env.dt
    fastest = env.MAX_VEL_1
    fastest_tip = env.MAX_VEL_2
    gravity = 9.8
    torques = tuple(map(float, env.AVAIL_TORQUE))
    noise = env.torque_noise_max
    coupled = env.book_or_nips != "nips"

    def rates(state: Any, torque: float) -> Any:
        hip, knee, hip_spin, knee_spin = state
        cos = math.cos(knee)
        sin = math.sin(knee)
        hip_sin = math.sin(hip)
        whole = m1 * c1 * c1 + m2 * (l1 * l1 + c2 * c2 + 2 * l1 * c2 * cos) + 2 * inertia
        shared = m2 * (c2 * c2 + l1 * c2 * cos) + inertia
        swing = m2 * l1 * c2 * sin
        lower = m2 * c2 * gravity * (hip_sin * cos + math.cos(hip) * sin)
        upper = (m1 * c1 + m2 * l1) * gravity * hip_sin + lower - swing * knee_spin * (knee_spin + 2 * hip_spin)
        pull = torque + shared / whole * upper - lower - (swing * hip_spin * hip_spin if coupled else 0.0)
        knee_turning = pull / (m2 * c2 * c2 + inertia - shared * shared / whole)
        return hip_spin, knee_spin, -(shared * knee_turning + upper) / whole, knee_turning

    def reset(rng: Any) -> Any:
        return rng.uniform(-0.1, 0.1), rng.uniform(-0.1, 0.1), rng.uniform(-0.1, 0.1), rng.uniform(-0.1, 0.1)

    def step(state: Any, action: int, rng: Any) -> Any:
        torque = torques[action] + (rng.uniform(-noise, noise) if noise > 0 else 0.0)
        first = rates(state, torque)
        second = rates(_moved(state, first, dt / 2), torque)
        third = rates(_moved(state, second, dt / 2), torque)
        fourth = rates(_moved(state, third, dt), torque)
        hip, knee, hip_spin, knee_spin = _moved(
            state, _moved(_moved(first, fourth, 1), _moved(second, third, 1), 2), dt / 6
        )
        up = -math.cos(hip) - math.cos(hip + knee) > 1
        spins = min(max(hip_spin, -fastest), fastest), min(max(knee_spin, -fastest_tip), fastest_tip)
        return (_upright(hip), _upright(knee), spins[0], spins[1]), 0.0 if up else -1.0, up

    def observe(state: Any) -> Any:
        return math.cos(state[0]), math.sin(state[0]), math.cos(state[1]), math.sin(state[1]), state[2], state[3]

    return Simulator(reset, step, observe=observe, actions=actions)


def pendulum(env: Any, actions: list[Any]) -> Simulator:
    gravity = env.g
    mass = env.m
    length = env.l
    dt = env.dt
    fastest = env.max_speed
    strongest = env.max_torque
    module = sys.modules[type(env).__module__]
    widest, quickest = float(module.DEFAULT_X), float(module.DEFAULT_Y)

    def reset(rng: Any) -> Any:
        return rng.uniform(-widest, widest), rng.uniform(-quickest, quickest)

    def step(state: Any, action: Any, rng: Any) -> Any:
        (angle, spin) = state
        torque = min(max(action[0], -strongest), strongest)
        cost = _upright(angle) ** 2 + 0.1 * spin * spin + 0.001 * torque * torque
        spin += (1.5 * gravity / length * math.sin(angle) + 3 * torque / (mass * length * length)) * dt
        spin = min(max(spin, -fastest), fastest)
        return (_upright(angle + spin * dt), spin), -cost, False

    return Simulator(
        reset, step, observe=lambda state: (math.cos(state[0]), math.sin(state[0]), state[1]), actions=actions
    )


def _moved(state: Any, rates: Any, dt: float) -> Any:
    return state[0] + dt * rates[0], state[1] + dt * rates[1], state[2] + dt * rates[2], state[3] + dt * rates[3]


def _upright(angle: float) -> float:
    """The same angle, from -π to π."""
    return angle if abs(angle) <= math.pi else (angle + math.pi) % (2 * math.pi) - math.pi
