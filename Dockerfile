# docker build -t ranvier .                       the CPU image
# docker build -t ranvier:cuda --target cuda .    CUDA and cuDNN come as wheels, so the host needs only a driver
ARG BASE=python:3.14-slim-trixie

FROM ${BASE} AS source
RUN apt-get update -qq && apt-get install -y -qq --no-install-recommends binutils >/dev/null
RUN python3 -m venv /opt/installer && /opt/installer/bin/pip install --no-cache-dir uv && python3 -m venv --without-pip /opt/ranvier
WORKDIR /source
COPY pyproject.toml constraints*.txt README.md LICENSE ./
COPY service service
COPY training training
COPY exported_models exported_models
COPY deploy/install.sh ./

FROM source AS cpu-packages
RUN ./install.sh cpu

FROM source AS cuda-packages
RUN ./install.sh cuda

FROM ${BASE} AS runtime
RUN useradd --uid 10001 --no-create-home ranvier
ENV PATH=/opt/ranvier/bin:$PATH RANVIER_HOST=0.0.0.0 BENTOML_HOME=/tmp/bentoml
USER 10001
EXPOSE 3000
COPY deploy/healthcheck.py /opt/
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s CMD ["python", "/opt/healthcheck.py"]
ENTRYPOINT ["ranvier"]
CMD ["serve"]

FROM runtime AS cuda
ENV RANVIER_DEVICE=cuda NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility
COPY --from=cuda-packages /opt/ranvier /opt/ranvier

FROM runtime AS cpu
COPY --from=cpu-packages /opt/ranvier /opt/ranvier
