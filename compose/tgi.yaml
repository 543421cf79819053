# What the NVIDIA and ROCm variants share: TGI with Qwen as the teacher, and decoders on the same card.
services:
  tgi:
    # TGI generates in rounds, and checks its input limit again at each, so that limit must cover the whole reply.
    command:
      - --model-id=${ZOEY_TEACHER_MODEL:-Qwen/Qwen2.5-7B-Instruct}
      - --num-shard=${TGI_SHARDS:-1}
      - --max-input-tokens=8191
      - --max-total-tokens=8192
      - --max-batch-prefill-tokens=8192 # or the ROCm image exits at its start
      - --cuda-memory-fraction=0.85 # the rest is for the decoders
      - --usage-stats=off
    shm_size: 1gb
    volumes: ["models:/data"]
    restart: unless-stopped
    logging:
      driver: json-file
      options: {max-size: 10m, max-file: "3"}
    healthcheck:
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:80/health"]
      interval: 30s
      start_period: 60m

  trainer:
    environment:
      ZOEY_DEFAULT_SIZE: 64MiB

  teacher:
    environment:
      ZOEY_TEACHER_URL: http://tgi:80

  decoder:
    build:
      target: gpu
    environment:
      ZOEY_DEVICE: cuda

volumes:
  models:
