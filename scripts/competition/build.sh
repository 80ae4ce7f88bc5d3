#!/usr/bin/env bash
# Installs CHAP into .venv, and compiles its kernels ahead of the runs.
set -euo pipefail
exec "$(dirname "${BASH_SOURCE[0]}")/../chap" warmup
