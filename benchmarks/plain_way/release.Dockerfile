ARG BASE
FROM ${BASE}
ARG SITE
COPY site ${SITE}
# As pip would: a working `ray` command, and bytecode. Some packages ship files that do not compile.
RUN sed '1s|.*|#!/opt/python/bin/python|' ${SITE}/bin/ray > /opt/python/bin/ray \
    && chmod +x /opt/python/bin/ray \
    && { /opt/python/bin/python -m compileall -qq -j0 ${SITE} || true; }
