ARG BASE
FROM ${BASE}
COPY python /opt/python
