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
x-environment: &environment
  ZOEY_HOST: 0.0.0.0
  ZOEY_TRAINER: tcp://trainer:50050
  ZOEY_SECRET: ${ZOEY_SECRET:-}

x-health: &health
  interval: 15s
  timeout: 10s
  start_period: 3m
  start_interval: 2s

services:
  trainer:
    <<: *service
    command: [zoey_trainer, --trusted-network, --port=50051, --link-port=50050]
    environment:
      <<: *environment
      ZOEY_SIZE: ${ZOEY_SIZE:-}
      ZOEY_HALF_LIFE: ${ZOEY_HALF_LIFE:-}
      ZOEY_NORMALIZE: ${ZOEY_NORMALIZE:-}
      ZOEY_TOKENIZER: ${ZOEY_TOKENIZER:-}
      HF_HOME: /tmp/hub # for a tokenizer from the Hub
      ZOEY_DEFAULT_SIZE: ${ZOEY_TEACHER_URL:+64MiB}
    ports: ["127.0.0.1:50051:50051"]
    healthcheck:
      <<: *health
      test: [CMD, python, -m, zoey.wire.healthcheck, "50051"]

  teacher:
    <<: *service
    command: [zoey_teacher, --trusted-network, --port=50052, --dir=/state, --allow-empty, /data]
    environment:
      <<: *environment
      ZOEY_DEMO: ${ZOEY_DEMO:-true}
      ZOEY_LINES: ${ZOEY_LINES:-}
      ZOEY_PARAGRAPHS: ${ZOEY_PARAGRAPHS:-}
      ZOEY_FORMAT: ${ZOEY_FORMAT:-}
      ZOEY_SKIP_BAD: ${ZOEY_SKIP_BAD:-}
      ZOEY_FIELD: ${ZOEY_FIELD:-}
      ZOEY_ENCODING: ${ZOEY_ENCODING:-}
      ZOEY_IF_UNSURE: ${ZOEY_IF_UNSURE:-}
      ZOEY_TEACHER_URL: ${ZOEY_TEACHER_URL:-}
      ZOEY_TEACHER_KEY: ${ZOEY_TEACHER_KEY:-}
      ZOEY_TEACHER_MODEL: ${ZOEY_TEACHER_MODEL:-}
      ZOEY_PROMPTS: ${ZOEY_PROMPTS:-}
    volumes: ["state:/state", "./data:/data:ro"]
    extra_hosts: ["host.docker.internal:host-gateway"]
    ports: ["127.0.0.1:50052:50052"]
    healthcheck:
      <<: *health
      test: [CMD, python, -m, zoey.wire.healthcheck, "50052"]

  checkpoint:
    <<: *service
    command: [zoey_checkpoint, --trusted-network, --port=50053, --dir=/state]
    environment:
      <<: *environment
      ZOEY_DEMO: ${ZOEY_DEMO:-true}
    volumes: ["state:/state"]
    ports: ["127.0.0.1:50053:50053"]
    healthcheck:
      <<: *health
      test: [CMD, python, -m, zoey.wire.healthcheck, "50053"]

  decoder:
    <<: *service
    command: [zoey_decoder, --trusted-network, --port=50054]
    environment: *environment
    # Each replica gets a port of its own: docker compose port decoder 50054
    ports: ["127.0.0.1::50054"]
    healthcheck:
      <<: *health
      test: [CMD, python, -m, zoey.wire.healthcheck, "50054"]

volumes:
  state:
