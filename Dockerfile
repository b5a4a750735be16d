FROM golang:1.26-bookworm AS build
WORKDIR /src
COPY . .
ARG VERSION=dev
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    go build -trimpath -ldflags="-s -w -X github.com/kerflog/kerf/internal/build.Version=$VERSION" -o /out/ ./cmd/kerf ./cmd/kerf-agent \
    && mkdir /data

FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /out/ /usr/local/bin/
COPY --from=build --chown=nonroot:nonroot /data /var/lib/kerf
ENV KERF_DATA_DIR=/var/lib/kerf
VOLUME /var/lib/kerf
ENTRYPOINT ["/usr/local/bin/kerf"]
CMD ["serve"]
