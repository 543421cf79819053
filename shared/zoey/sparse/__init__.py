"""The model that predicts: key -> next token, with keys spread over addressed cells and not piled on one vector.

docs/sparse-map.md describes it, and says which module does what.
"""

from zoey.sparse.layout import Layout
from zoey.sparse.map import SparseMap

__all__ = ["Layout", "SparseMap"]
