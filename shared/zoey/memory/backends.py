"""Choosing where cleanup runs. A device is used only after it has given the CPU's integers."""

import importlib.util
import logging
import re
from pathlib import Path

import numpy as np
lazy import torch

from zoey import vsa
from zoey.errors import OptionError, ZoeyError, brief, needs
from zoey.memory.cleanup import Cleanup
from zoey.memory.hopfield import CpuCleanup
from zoey.memory.items import row_count
from zoey.text.builtin import GPT2
from zoey.text.codec import Tokenizer
lazy from zoey.memory.gpu.backend import TorchCleanup

log = logging.getLogger("zoey")
_GPU_DRIVERS = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg")  # without one, auto need not spend seconds importing torch
LOG_SUM_EXP_TOLERANCE = 1e-4


def open_cleanup(device: str, threads: int, memory: int, tokenizer: Tokenizer = GPT2) -> tuple[Cleanup, str]:
    """A back end, and its device's name. ROCm's cards are `cuda` too, as they are to torch."""
    if not re.fullmatch(r"auto|cpu|torch-cpu|cuda(:[0-9]{1,2})?", device):
        raise OptionError(f"there is no device {device!r}; choose auto, cpu, cuda or cuda:N")
    if device == "auto" and any(Path(driver).exists() for driver in _GPU_DRIVERS):
        try:
            return open_cleanup("cuda", threads, memory, tokenizer)
        except ZoeyError as error:
            log.warning("cleanup runs on the CPU, though there seems to be a GPU: %s", error)
    if device in ("auto", "cpu"):
        return CpuCleanup(threads, tokenizer), "cpu"
    if not importlib.util.find_spec("torch"):
        raise OptionError(needs(f"device {device}", "torch"))
    if device != "torch-cpu" and int(device.partition(":")[2] or 0) >= torch.cuda.device_count():
        raise OptionError(f"torch finds no GPU for device {device}; check the driver, or use --device cpu")
    try:
        cleanup = TorchCleanup(device.removeprefix("torch-"), memory, tokenizer=tokenizer)
        check(cleanup, tokenizer=tokenizer)
    except ZoeyError:
        raise
    except Exception as error:  # torch, Triton, its C compiler and the driver all have errors of their own
        raise OptionError(f"device {device} failed: {brief(error)}") from None
    return cleanup, device if device == "torch-cpu" else f"{device} ({torch.cuda.get_device_name(device)})"


def check(cleanup: Cleanup, counts: tuple[int, ...] = (33, 130), tokenizer: Tokenizer = GPT2) -> None:
    """Compare with the CPU on random queries, on exact rows, and on queries whose dots tie in thousands."""
    last, cpu = row_count(tokenizer) - 1, CpuCleanup(1, tokenizer)
    for count in counts:
        queries = np.random.default_rng(count).integers(0, 3, (count, vsa.DIMENSIONS), np.uint8)
        queries[0], queries[1, 3:], queries[2:4] = 1, 1, vsa.encode_token([0, last])
        queries[4] = vsa.bundle(vsa.encode_token(np.arange(100, 105)))  # five winners in one tile
        for histogram in (False, True):
            arguments = vsa.pack(queries), 8, [0, 64, last], histogram
            (*integers, log_sum_exp), (*expected, reference) = cleanup(*arguments), cpu(*arguments)
            close = reference is None or np.allclose(np.asarray(log_sum_exp), reference, 0, LOG_SUM_EXP_TOLERANCE)
            if not (close and all(np.array_equal(*np.asarray(pair)) for pair in zip(integers, expected, strict=True))):
                raise OptionError("the device's answers differ from the CPU's; use --device cpu, and report this")
