"""The Python side of a run's state index: which state is in which row, and how the rows become a result's."""

from ...core.backend import Backend
from ...sources.state_spaces import CachedStates
from ..memory import RunMemory
from .cached import CacheIndex
from .hashed import AgentIndex, CompiledHashIndex, PythonHashIndex
from .index import StateIndex
from .ring_buffer import RingBufferIndex

__all__ = ["StateIndex", "state_index"]


def state_index(memory: RunMemory) -> StateIndex:
    task = memory.job.task
    if task.states.uses_ring_buffer:
        return RingBufferIndex(memory)
    if isinstance(task.states, CachedStates):
        return CacheIndex(memory)
    if task.dynamics.backend is Backend.AGENT:
        return AgentIndex(memory)
    if task.states.is_declared:
        return StateIndex(memory)
    return PythonHashIndex(memory) if task.in_python else CompiledHashIndex(memory)
