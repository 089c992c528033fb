import ssl

import trustme


def server_tls(trust_file=None, host="127.0.0.1"):
    """A server's context, from a new authority. Point SSL_CERT_FILE at `trust_file` to trust it."""
    authority = trustme.CA()
    if trust_file:
        authority.cert_pem.write_to_path(trust_file)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert(host).configure_cert(context)
    return context
