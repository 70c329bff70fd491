"""All that touches Numba's internals. It holds no reinforcement learning."""
