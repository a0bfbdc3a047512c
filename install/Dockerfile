# One library's image. `annmark install --isolation docker` supplies the other files.
# The base needs Python with venv and headers, and a C++ compiler for source packages.
ARG BASE
FROM ${BASE}

ARG SYSTEM_PACKAGES
COPY trusted.pem pins.txt /opt/annmark-source/
RUN if [ -n "$SYSTEM_PACKAGES" ]; then \
        trust="-o Acquire::https::CaInfo=/opt/annmark-source/trusted.pem" \
        && apt-get $trust update \
        && apt-get $trust install --yes --no-install-recommends $SYSTEM_PACKAGES \
        && rm -rf /var/lib/apt/lists/*; \
    fi

COPY packages /opt/annmark-source/packages
RUN python3 -m venv /opt/annmark \
    && /opt/annmark/bin/pip install --no-cache-dir --no-index \
        --find-links /opt/annmark-source/packages --requirement /opt/annmark-source/pins.txt

# Root's cache is mounted below /root, where a container's ordinary user must reach it.
RUN mkdir -p /root && chmod 755 /root
COPY programs /opt/annmark-programs
ENV PATH=/opt/annmark-programs/bin:$PATH
