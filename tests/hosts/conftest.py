"""These tests need the real hosts: `make test-hosts`. A missing one is an error, not a skip."""

import os

os.environ.update(VLLM_NO_USAGE_STATS="1", DO_NOT_TRACK="1", HF_HUB_DISABLE_TELEMETRY="1")
os.environ.update(LANGSMITH_TRACING="false")
os.environ.update(VLLM_HOST_IP="127.0.0.1", SGLANG_HOST_IP="127.0.0.1")
