# One image runs any service: docker run IMAGE zoey_trainer --help
#   docker build --target cpu -t zoey .
#   docker build --target gpu -t zoey-gpu .    and for ROCm, --build-arg TORCH_INDEX=<PyTorch's index for it>
ARG BASE=python:3.15-slim

FROM ${BASE} AS build
RUN python3 -m venv /opt/zoey
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY shared shared
COPY services services
RUN /opt/zoey/bin/pip install --no-cache-dir --constraint constraints.txt ".[parquet,s3]" \
    && /opt/zoey/bin/python -m zoey.precompile

FROM ${BASE} AS runtime
RUN install -d -o 10001 -g 10001 /state /history
# Only /tmp and /state need to be writable. Kernels are compiled there if this CPU is not the builder's kind.
ENV PATH=/opt/zoey/bin:$PATH HOME=/tmp NUMBA_CACHE_DIR=/tmp/kernels
WORKDIR /state
ENTRYPOINT ["python", "-P", "-m"]
CMD ["zoey", "--help"]

FROM build AS build-gpu
ARG TORCH_INDEX=
# Another index has builds of its own, which constraints.txt does not know.
RUN if [ -n "$TORCH_INDEX" ]; then set -- --index-url "$TORCH_INDEX"; else set -- --constraint constraints.txt; fi \
    && /opt/zoey/bin/pip install --no-cache-dir "$@" "torch>=2.16"

FROM runtime AS gpu
# GKE mounts the driver here, and tells no loader of it.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64:/usr/local/nvidia/lib
# Triton compiles its launcher in C.
RUN apt-get update && apt-get install --yes --no-install-recommends gcc libc6-dev && rm -r /var/lib/apt/lists
COPY --from=build-gpu /opt/zoey /opt/zoey
USER 10001:10001

FROM runtime AS cpu
COPY --from=build /opt/zoey /opt/zoey
USER 10001:10001
