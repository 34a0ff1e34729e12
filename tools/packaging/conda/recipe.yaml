# For rattler-build. tools/package sets the two variables: an unpacked sdist, and its version.
package:
  name: sqlite-sieve
  version: ${{ env.get("SIEVE_VERSION") }}

source:
  path: ${{ env.get("SIEVE_SOURCES") }}

build:
  python:
    version_independent: true
    entry_points:
      - sieve = sqlite_sieve.shell:main
      - sieve-run = sqlite_sieve._run:main
  script:
    env: # snappy comes without a file for pkg-config
      SNAPPY_CFLAGS: -DHAVE_SNAPPY
      SNAPPY_LIBS: -lsnappy
    content: $PYTHON -m pip install --no-deps --no-build-isolation .

requirements:
  build:
    - ${{ compiler("c") }}
    - ${{ stdlib("c") }}
    - make
    - pkg-config
  host:
    - brotli
    - libsqlite >=3.40
    - lz4-c
    - opencl-headers
    - pip
    - python
    - setuptools >=77
    - snappy
    - xxhash
    - zlib
    - zstd
  run:
    - libsqlite >=3.40
    - prompt-toolkit >=3
    - python >=3.10
  ignore_run_exports:
    from_package: [libsqlite, python, xxhash]

tests:
  - script:
      - sieve -c "SELECT name FROM sieve_devices"
      - sieve-run --version

about:
  summary: "SQLite's analytic queries as OpenCL kernels: same file, same SQL, same answers"
  license: MIT
  license_file: LICENSE
