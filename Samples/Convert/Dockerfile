# Builds this sample into an image. Run these at the top of Bulkhead's checkout, which the sample depends on by path:
#
#   docker build --file Samples/Convert/Dockerfile --tag converter .
#   docker run --rm --read-only --cap-drop ALL --tmpfs /tmp --memory 2g --user "$(id -u)" --volume "$PWD:/work" \
#       converter pdf out letter.docx

FROM swift:6.3-bookworm AS build
RUN apt-get update && apt-get install -y --no-install-recommends libseccomp-dev libsystemd-dev libvips-dev pkg-config
COPY . /bulkhead
WORKDIR /bulkhead/Samples/Convert
RUN swift build -c release --static-swift-stdlib --build-system native
RUN swift build -c release --static-swift-stdlib --build-system native --product bulkhead
RUN .build/release/bulkhead bundle .build/release/converter --output /app

FROM debian:bookworm-slim
# `bulkhead bundle` lists the libraries that are needed. Add the programs and fonts that your helpers use.
RUN apt-get update && apt-get install -y --no-install-recommends libseccomp2 libvips42 ffmpeg libreoffice-writer fonts-dejavu-core \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /app /app
USER 65534
WORKDIR /work
ENTRYPOINT ["/app/converter"]
