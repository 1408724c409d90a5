from tests.engines.fixtures import embedded_kb, linker, proxy, server_kb, template_kb  # noqa: F401
from tests.support.cluster import prefix, server  # noqa: F401
