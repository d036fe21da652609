import os

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

# Some of these are read on import. Examples inherit them. No library may report home, or go looking for credentials.
os.environ.update(
    AWS_EC2_METADATA_DISABLED="true",
    LANGCHAIN_TRACING_V2="false",
    LANGSMITH_TRACING="false",
    LITELLM_LOCAL_MODEL_COST_MAP="True",
    LITELLM_MODE="PRODUCTION",  # else it loads any .env file above its folder
    NO_GCE_CHECK="true",
    PYDANTIC_AI_NO_BANNER="1",
    PYDANTIC_AI_NO_VERSION_CHECK="1",
)


@pytest.fixture(autouse=True)
def scratch_root(tmp_path, monkeypatch):
    """No test may reach the user's own store."""
    monkeypatch.setenv("RESULTSTORE_ROOT", str(tmp_path / "default-root"))
    monkeypatch.delenv("RESULTSTORE_SESSION", raising=False)


@pytest.fixture
def exporter(monkeypatch):
    """The global provider can be set only once, and would outlast the test."""
    monkeypatch.delenv("OTEL_SDK_DISABLED", raising=False)  # importing the benchmarks' peers sets it
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", provider)
    return exporter
