"""What the classic organism remembers: the specification's dense map, context fold and item memory."""

from zoey.memory.cleanup import Cleanup, Recall
from zoey.memory.dense import DenseMap
from zoey.memory.fold import blend_ctx, fold_tokens_at
from zoey.memory.hopfield import CpuCleanup
from zoey.memory.ngrams import next_token_probe

__all__ = ["Cleanup", "CpuCleanup", "DenseMap", "Recall", "blend_ctx", "fold_tokens_at", "next_token_probe"]
