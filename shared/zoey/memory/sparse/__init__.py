"""The sparse map: key -> next token, with keys spread over addressed cells and not piled on one vector."""

from zoey.memory.sparse.layout import Layout
from zoey.memory.sparse.map import SparseMap

__all__ = ["Layout", "SparseMap"]
