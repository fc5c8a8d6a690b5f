# docker build -f Containerfile -t localhost/postern:0.1.0 .
# docker build -f Containerfile -t localhost/postern-worker:0.1.0 --target worker .
#
# tools/image makes the first of these with no registry.
ARG BASE=debian:trixie-slim

FROM ${BASE} AS build
COPY . /source
RUN /source/tools/image stage /staged

# Its /usr is what the worker's sandboxes see. Add their tools to it.
FROM ${BASE} AS worker
ARG PACKAGES="bubblewrap ca-certificates chromium fonts-dejavu-core"
COPY tools/common.sh /tmp/
RUN bash -ec '. /tmp/common.sh; need $PACKAGES; rm -rf /tmp/common.sh /var/lib/apt/lists/*'
COPY --from=build /staged/usr/ /usr/
USER 65532:65532
ENTRYPOINT ["/usr/bin/postern"]

FROM scratch AS proxy
COPY --from=build /staged/ /
ENV PATH=/usr/bin
USER 65532:65532
ENTRYPOINT ["/usr/bin/postern"]
