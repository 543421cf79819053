# docker compose -f compose.yaml -f compose/tgi.yaml -f compose/nvidia.yaml up
x-gpu: &gpu
  resources:
    reservations:
      devices:
        - {driver: nvidia, count: all, capabilities: [gpu]}

services:
  tgi:
    image: ghcr.io/huggingface/text-generation-inference:3.3.7
    deploy: *gpu

  decoder:
    deploy: *gpu
