# Any Debian 12 or 13 base will do. docs/docker.md says how to build and run it.
ARG BASE=debian:bookworm-slim

FROM ${BASE} AS system
RUN apt-get update \
    && apt-get install --yes --no-install-recommends \
        default-jre-headless libnss-wrapper procps python3 tini \
    && apt-get clean \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 1000 --create-home sparkcf \
    && install --directory --owner sparkcf /input /output
ENV PATH=/opt/venv/bin:$PATH LANG=C.UTF-8 XDG_CACHE_HOME=/opt/cache
# Local mode needs no network, and a container's host name may not resolve.
ENV SPARK_LOCAL_IP=127.0.0.1
COPY docker/entrypoint.sh /usr/local/bin/entrypoint

FROM system AS build
RUN apt-get update && apt-get install --yes --no-install-recommends python3-venv \
    && python3 -m venv /opt/venv
WORKDIR /src
COPY pyproject.toml README.md ./
COPY sparkcf sparkcf
# The optional secret is a CA bundle, for networks that inspect TLS. It stays out of the image.
RUN --mount=type=secret,id=certificates \
    if [ -s /run/secrets/certificates ]; then export PIP_CERT=/run/secrets/certificates; fi \
    && pip install --no-cache-dir ".[report]"
# 130 MB that only streaming and the Scala shell use.
RUN cd /opt/venv/lib/*/site-packages/pyspark/jars && rm -rf rocksdbjni-*.jar connect-repl
# The demo proves the install. It also leaves the compiled kernels and the JVM's class archive in
# the cache, which every container would otherwise make again.
RUN cd /tmp && sparkcf demo && python -m sparkcf.cli.class_archive && chmod -R a+rwX /opt/cache

FROM build AS test
COPY --chown=sparkcf . .
RUN --mount=type=secret,id=certificates \
    if [ -s /run/secrets/certificates ]; then export PIP_CERT=/run/secrets/certificates; fi \
    && pip install --no-cache-dir ".[test]" \
    && chown sparkcf /src
USER 1000
ENTRYPOINT ["tini", "-s", "--", "entrypoint", "python", "-m", "pytest"]

FROM system AS job
COPY --from=build /opt/venv /opt/venv
COPY --from=build /opt/cache /opt/cache
COPY jobs /opt/sparkcf/jobs
COPY conf /opt/sparkcf/conf
USER 1000
WORKDIR /home/sparkcf
ENTRYPOINT ["tini", "-s", "--", "entrypoint", "sparkcf"]
CMD ["--help"]
