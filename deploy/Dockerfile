# One image for the coordinator, nodes and analysts. From the top of the source tree:
#   docker build --file deploy/Dockerfile --tag tgdp .
FROM python:3.11-slim

ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore

# A new volume takes its owner from the directory that it is mounted on.
RUN useradd --uid 10001 --home-dir /var/lib/tgdp --shell /usr/sbin/nologin tgdp \
 && install -d -o tgdp -g tgdp -m 700 /var/lib/tgdp \
 && install -d -o tgdp -g tgdp -m 755 /var/lib/tgdp-id

COPY deploy/requirements.txt /usr/src/tgdp/deploy/
# The libraries' own tests go, and so do Arrow's headers and optional network clients. The rest is
# compiled now, as a container's files are read-only.
RUN pip install --quiet --no-deps --no-compile --only-binary :all: \
      -r /usr/src/tgdp/deploy/requirements.txt \
 && cd "$(python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')" \
 && find networkx pyarrow scipy -name tests -type d -prune -exec rm -r {} + \
 && rm -rf pyarrow/include pyarrow/*flight* pyarrow/*azure* pyarrow/*gcs* pyarrow/*s3* \
 && python -m compileall -q -j 0 .

COPY . /usr/src/tgdp
RUN pip install --quiet --no-deps --no-build-isolation /usr/src/tgdp && pip check

# The solver needs a temporary file, and a read-only container has no other place for one.
ENV TMPDIR=/var/lib/tgdp
USER 10001:10001
WORKDIR /var/lib/tgdp
ENTRYPOINT ["tgdp"]
CMD ["--help"]
