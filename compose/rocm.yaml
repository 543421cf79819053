# ZOEY_GPU_GROUP=$(stat -c %g /dev/kfd) docker compose -f compose.yaml -f compose/tgi.yaml -f compose/rocm.yaml up
x-gpu: &gpu
  devices: [/dev/kfd, /dev/dri]
  # The decoder is not root, so it needs the host's group for these devices.
  group_add: [video, "${ZOEY_GPU_GROUP:?set it to what stat -c %g /dev/kfd prints}"]

services:
  tgi:
    <<: *gpu
    image: ghcr.io/huggingface/text-generation-inference:3.3.5-rocm

  decoder:
    <<: *gpu
    build:
      args:
        TORCH_INDEX: ${TORCH_INDEX:-https://download.pytorch.org/whl/rocm7.1}
