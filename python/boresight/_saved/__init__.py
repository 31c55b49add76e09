"""Saved state: our checkpoints, safetensors and .pth files. None of it imports PyTorch to read."""
