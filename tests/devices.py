"""The devices that a test runs on: the CPU, and a GPU or else a pretend one that enforces CUDA's rules."""

import pytest
import torch

REAL_GPU = torch.cuda.is_available()

on_every_device = pytest.mark.parametrize("device", ["cpu", "cuda"], indirect=True)
"""For tests that search. Where there is no GPU, the `device` fixture pretends while the test runs."""
