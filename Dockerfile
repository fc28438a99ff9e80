ARG BASE=python:3.14-slim

FROM ${BASE} AS build
RUN python3 -m venv /opt/passerby
COPY constraints.txt pyproject.toml README.md /source/
COPY core /source/core
COPY app /source/app
COPY models /source/models
# Image layers keep whole seconds, and Numba's cache is keyed by its sources' times.
RUN /opt/passerby/bin/pip install --no-cache-dir --constraint /source/constraints.txt /source \
    && find /opt/passerby -path '*/site-packages/passerby/*' -name '*.py' -exec touch -d @1700000000 {} + \
    && /opt/passerby/bin/python -m compileall -q /opt/passerby/lib/*/site-packages/passerby
RUN NUMBA_CACHE_DIR=/opt/kernels /opt/passerby/bin/passerby models --prepare \
    && chmod -R a+rX /opt/kernels

FROM ${BASE}
COPY --from=build /opt/passerby /opt/passerby
COPY --from=build /opt/kernels /opt/kernels
RUN mkdir /models /snapshots && chown 10001:10001 /snapshots
ENV PATH=/opt/passerby/bin:$PATH \
    PASSERBY_HOST=0.0.0.0 \
    PASSERBY_MODELS_DIR=/models \
    NUMBA_CACHE_DIR=/tmp/kernels \
    HOME=/tmp
USER 10001:10001
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=5s --start-period=60s \
    CMD ["python3", "-c", "import os, http.client as h; p = os.getenv('PASSERBY_PORT', ''); c = h.HTTPConnection('127.0.0.1', int(p) if p.isdigit() else 8000); c.request('GET', '/health'); exit(c.getresponse().status != 200)"]
# Numba reads a cache only where it may also write, and the file system is read-only.
ENTRYPOINT ["sh", "-c", "cp -rT /opt/kernels /tmp/kernels; exec passerby \"$@\"", "passerby"]
CMD ["serve"]
