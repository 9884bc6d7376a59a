"""The image's health check. It asks its own container, so a certificate's name does not matter."""

import os
import ssl
import urllib.request

context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
scheme = "https" if os.environ.get("RANVIER_TLS_CERTIFICATE") else "http"
opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context))
opener.open(f"{scheme}://127.0.0.1:{os.environ.get('RANVIER_PORT', '3000')}/readyz", timeout=4)
