# An image for Spark's driver and executor pods. docs/cluster.md says how to build and use it.
# Spark's own images have Python 3.10, which is too old, so Spark is copied onto a newer Python.
ARG SPARK_VERSION=4.3.0
FROM apache/spark:${SPARK_VERSION} AS spark

FROM python:3.11-slim-bookworm
ARG SPARK_VERSION
RUN apt-get update \
    && apt-get install --yes --no-install-recommends \
        libnss-wrapper openjdk-17-jre-headless procps tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 185 --create-home spark
COPY --from=spark --chown=spark /opt/spark /opt/spark
COPY --from=spark /opt/entrypoint.sh /opt/decom.sh /opt/
COPY pyproject.toml README.md /src/
COPY sparkcf /src/sparkcf
RUN pip install --no-cache-dir /src "pyspark==${SPARK_VERSION}"
COPY jobs /opt/sparkcf/jobs
COPY conf /opt/sparkcf/conf
ENV SPARK_HOME=/opt/spark
USER 185
WORKDIR /opt/spark/work-dir
ENTRYPOINT ["/opt/entrypoint.sh"]
