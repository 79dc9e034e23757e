# From the repository's root: docker build -f deploy/Dockerfile -t banditstream .
FROM python:3.14-slim AS build
WORKDIR /source
ENV PIP_CONSTRAINT=/source/constraints.txt PIP_BUILD_CONSTRAINT=/source/constraints.txt
COPY LICENSE README.md constraints.txt pyproject.toml ./
COPY models models
COPY streams streams
RUN python -m venv /app && /app/bin/pip install --no-cache-dir --only-binary :all: .
COPY deploy/entrypoint /app/bin/
COPY deploy/compile_kernels.py ./
RUN mkdir /app/kernels /data && chmod 755 /app/bin/entrypoint && \
    /app/bin/entrypoint /app/bin/python compile_kernels.py && \
    cp -R /tmp/numba/. /app/kernels && chmod -R a+rX /app/kernels

FROM python:3.14-slim
COPY --from=build /app /app
COPY --from=build --chown=10001:10001 /data /data
ENV PATH=/app/bin:$PATH BANDITSTREAM_HOST=0.0.0.0 BANDITSTREAM_PORT=6066 BANDITSTREAM_DATA_DIR=/data
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 6066
ENTRYPOINT ["/app/bin/entrypoint", "banditstream"]
CMD ["run"]
