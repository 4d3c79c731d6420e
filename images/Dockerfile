# A node's operating system. Python and Ray are not in it: they come from a read-only volume.
ARG BASE=debian:bookworm-slim
FROM ${BASE}
USER 0
COPY prepare.sh packages.txt /usr/local/share/ray-bisect/
RUN sh /usr/local/share/ray-bisect/prepare.sh
ENTRYPOINT []
CMD ["sleep", "infinity"]
