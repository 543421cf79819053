# docker compose up learns what is in ./data. docs/deployment.md has the settings.
name: zoey

x-service: &service
  build:
    context: .
    target: cpu
  init: true
  read_only: true
  tmpfs: ["/tmp:exec,mode=1777"]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  stop_grace_period: 40s
  logging:
    driver: json-file
    options: {max-size: 10m, max-file: "3"}

# The services' network is private to this project, and their ports are published on loopback alone.
# A variable with no value here is passed on from your environment, or from .env.
x-environment: &environment
  ZOEY_HOST: 0.0.0.0
  ZOEY_TRAINER: tcp://trainer:50050
  ZOEY_METRICS_PORT: ${ZOEY_METRICS_PORT:-9090}
  HF_HOME: /tmp/hub
  ZOEY_SECRET:
  ZOEY_SECRET_FILE:
  ZOEY_TLS_CERT:
  ZOEY_TLS_KEY:
  ZOEY_PEER_TIMEOUT:
  ZOEY_GRACE:

x-health: &health
  interval: 10s
  timeout: 10s
  start_period: 3m

services:
  trainer:
    <<: *service
    command: [zoey_trainer, --trusted-network, --port=50051, --health-port=50151, --link-port=50050]
    environment:
      <<: *environment
      ZOEY_DEFAULT_SIZE: ${ZOEY_DEFAULT_SIZE:-${ZOEY_TEACHER_URL:+64MiB}}
      ZOEY_SIZE:
      ZOEY_TOKENIZER:
      ZOEY_HALF_LIFE:
      ZOEY_NORMALIZE:
      ZOEY_SEED:
      ZOEY_SET:
      ZOEY_SWARM_EVERY:
      ZOEY_RESIZE:
      ZOEY_SAVE_EVERY:
      ZOEY_PUBLISH_EVERY:
      ZOEY_UNSAVED_LIMIT:
      ZOEY_METRICS_EVERY:
      HF_TOKEN:
    ports: ["127.0.0.1:50051:50051", "127.0.0.1::${ZOEY_METRICS_PORT:-9090}"]
    healthcheck:
      <<: *health
      test: [CMD, python, -m, zoey.wire.healthcheck, "50151"]

  teacher:
    <<: *service
    command: [zoey_teacher, --trusted-network, --port=50052, --health-port=50152, --dir=/state, --allow-empty, /data]
    environment:
      <<: *environment
      ZOEY_DEMO: ${ZOEY_DEMO:-true}
      ZOEY_LINES:
      ZOEY_PARAGRAPHS:
      ZOEY_FIELD:
      ZOEY_FORMAT:
      ZOEY_ENCODING:
      ZOEY_SKIP_BAD:
      ZOEY_IF_UNSURE:
      ZOEY_THREADS:
      ZOEY_LEAVE_OUT:
      ZOEY_HELD_OUT:
      ZOEY_WATCH_EVERY:
      ZOEY_WAREHOUSE_CAP:
      ZOEY_TEACHER_URL:
      ZOEY_TEACHER_MODEL:
      ZOEY_PROMPTS:
      ZOEY_SYSTEM_PROMPT:
      ZOEY_TEACHER_TEMPERATURE:
      ZOEY_TOKEN_BUDGET:
      ZOEY_HOLD_BACK:
      ZOEY_TEACHER_REQUESTS:
      ZOEY_TEACHER_MAX_TOKENS:
      ZOEY_TEACHER_ALTERNATIVES:
      ZOEY_TEACHER_TIMEOUT:
      ZOEY_TEACHER_KEY:
    volumes: ["state:/state", "./data:/data:ro"]
    extra_hosts: ["host.docker.internal:host-gateway"]
    ports: ["127.0.0.1:50052:50052", "127.0.0.1::${ZOEY_METRICS_PORT:-9090}"]
    healthcheck:
      <<: *health
      test: [CMD, python, -m, zoey.wire.healthcheck, "50152"]

  checkpoint:
    <<: *service
    command: [zoey_checkpoint, --trusted-network, --port=50053, --health-port=50153, --dir=/state]
    environment:
      <<: *environment
      ZOEY_DEMO: ${ZOEY_DEMO:-true}
      ZOEY_KEEP_CHECKPOINTS:
      ZOEY_HISTORY:
      ZOEY_HISTORY_EVERY:
      ZOEY_HISTORY_KEEP:
      ZOEY_HISTORY_TIMEOUT:
      ZOEY_PUBLIC:
      AWS_ACCESS_KEY_ID:
      AWS_SECRET_ACCESS_KEY:
      AWS_SESSION_TOKEN:
      AWS_DEFAULT_REGION:
      AWS_ENDPOINT_URL:
      HF_TOKEN:
    volumes: ["state:/state", "history:/history"]
    extra_hosts: ["host.docker.internal:host-gateway"]
    ports: ["127.0.0.1:50053:50053", "127.0.0.1::${ZOEY_METRICS_PORT:-9090}"]
    healthcheck:
      <<: *health
      test: [CMD, python, -m, zoey.wire.healthcheck, "50153"]

  decoder:
    <<: *service
    command: [zoey_decoder, --trusted-network, --port=50054, --health-port=50154]
    environment:
      <<: *environment
      ZOEY_THREADS:
      ZOEY_DEVICE:
      ZOEY_GPU_MEMORY:
    # Each replica gets ports of its own: docker compose port decoder 50054
    ports: ["127.0.0.1::50054", "127.0.0.1::${ZOEY_METRICS_PORT:-9090}"]
    healthcheck:
      <<: *health
      test: [CMD, python, -m, zoey.wire.healthcheck, "50154"]

  gateway:
    <<: *service
    command:
      - zoey_gateway
      - --trusted-network
      - --port=50080
      - --call-trainer=trainer:50051
      - --call-teacher=teacher:50052
      - --call-checkpoint=checkpoint:50053
      - --call-decoder=decoder:50054
    environment:
      <<: *environment
      ZOEY_ALLOW_HOST: gateway ${ZOEY_ALLOW_HOST:-}
      ZOEY_ALLOW_ORIGIN:
      ZOEY_TLS_CA:
    ports: ["127.0.0.1:50080:50080"]
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import socket; socket.create_connection(('127.0.0.1', 50080))"]

volumes:
  state:
  history:
