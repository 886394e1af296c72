# From the top of the checkout: docker build --file deploy/Dockerfile --tag throng .
FROM rust:1.95-slim-bookworm AS build
# For OpenSSL and librdkafka, and to fetch DuckDB.
RUN apt-get update && apt-get install --yes --no-install-recommends g++ make perl python3-venv
WORKDIR /source
COPY . .
RUN CARGO_PROFILE_RELEASE_STRIP=true cargo build --release --locked --bin throng \
    && deploy/image-root target/release/throng /image \
    && mkdir /empty

FROM scratch
COPY --from=build /image /
# A new volume takes the owner of the folder that it is mounted on.
COPY --from=build --chown=65532:65532 /empty /var/lib/throng
USER 65532:65532
WORKDIR /var/lib/throng
ENV PATH=/usr/local/bin TMPDIR=/var/lib/throng
EXPOSE 7070
ENTRYPOINT ["throng"]
