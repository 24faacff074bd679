# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The options that say how to reach the cluster."""

from __future__ import annotations


class ModuleDocFragment:
    """The options with which every module reaches a cluster."""

    DOCUMENTATION = r"""
options:
  kubeconfig:
    description:
      - The path of a kubeconfig, several paths (a list, or joined by V(:)), or the kubeconfig itself as a mapping.
      - Several files are merged as kubectl merges them. The secrets in a mapping are masked in the output.
      - Without it, E(K8S_AUTH_KUBECONFIG) is used, then E(KUBECONFIG), then C(~/.kube/config), and then the service
        account of the pod that the task runs in.
    type: raw
  context:
    description:
      - The context to use, in place of the kubeconfig's current one. Defaults to E(K8S_AUTH_CONTEXT).
    type: str
  host:
    description:
      - The URL of the API server. Defaults to E(K8S_AUTH_HOST).
      - With O(api_key), O(password) or O(client_cert), a kubeconfig is read only if O(kubeconfig) or O(context) is set.
    type: str
  api_key:
    description:
      - A bearer token. Defaults to E(K8S_AUTH_API_KEY).
    type: str
  username:
    description:
      - The user for basic authentication. Defaults to E(K8S_AUTH_USERNAME).
    type: str
  password:
    description:
      - The password for basic authentication. Defaults to E(K8S_AUTH_PASSWORD).
    type: str
  validate_certs:
    description:
      - Whether to verify the API server's certificate. Defaults to E(K8S_AUTH_VALIDATE_CERTS) or
        E(K8S_AUTH_VERIFY_SSL), and then to verifying unless the kubeconfig says otherwise.
    type: bool
    aliases: [verify_ssl]
  ca_cert:
    description:
      - The path of the authority that signed the API server's certificate, in PEM form. Defaults to
        E(K8S_AUTH_CA_CERT) or E(K8S_AUTH_SSL_CA_CERT).
    type: path
    aliases: [ssl_ca_cert]
  client_cert:
    description:
      - The path of a client certificate, in PEM form. Defaults to E(K8S_AUTH_CLIENT_CERT) or E(K8S_AUTH_CERT_FILE).
    type: path
    aliases: [cert_file]
  client_key:
    description:
      - The path of the client certificate's key. Defaults to E(K8S_AUTH_CLIENT_KEY) or E(K8S_AUTH_KEY_FILE).
    type: path
    aliases: [key_file]
  proxy:
    description:
      - The URL of an HTTP or SOCKS5 proxy. SOCKS5 needs the Python library PySocks.
      - Defaults to E(K8S_AUTH_PROXY), then to the kubeconfig's C(proxy-url), and then to E(HTTPS_PROXY) or
        E(HTTP_PROXY). As with kubectl, E(NO_PROXY) applies only to the last two.
    type: str
  no_proxy:
    description:
      - Hosts, domains and address ranges that are reached without any proxy, joined by commas. Defaults to
        E(K8S_AUTH_NO_PROXY).
    type: str
  proxy_headers:
    description:
      - Headers for an HTTP proxy.
    type: dict
    suboptions:
      proxy_basic_auth:
        description:
          - C(user:password) for the C(Proxy-Authorization) header. Defaults to
            E(K8S_AUTH_PROXY_HEADERS_PROXY_BASIC_AUTH).
        type: str
      basic_auth:
        description:
          - C(user:password) for the C(Authorization) header. Defaults to E(K8S_AUTH_PROXY_HEADERS_BASIC_AUTH).
        type: str
      user_agent:
        description:
          - The C(User-Agent) header. Defaults to E(K8S_AUTH_PROXY_HEADERS_USER_AGENT).
        type: str
  persist_config:
    description:
      - Whether to write the tokens that an C(auth-provider) refreshed back to the kubeconfig file. Defaults to
        E(K8S_AUTH_PERSIST_CONFIG), and then to leaving the file alone.
    type: bool
  impersonate_user:
    description:
      - The user to act as. Defaults to E(K8S_AUTH_IMPERSONATE_USER), and then to the kubeconfig's C(as).
    type: str
  impersonate_groups:
    description:
      - The groups to act as, together with O(impersonate_user). Defaults to E(K8S_AUTH_IMPERSONATE_GROUPS), joined by
        commas.
    type: list
    elements: str
requirements:
  - python >= 3.11
  - kubernetes >= 36.0.2, < 38
  - PyYAML >= 6.0
notes:
  - The connection options have the names, aliases and variables of those in C(kubernetes.core). An empty value counts
    as unset.
  - A task that sets O(kubeconfig) or O(context), but not O(host), ignores E(K8S_AUTH_HOST) and the credentials and
    certificates in the variables beside it.
  - Where several kubeconfig files define a name or a C(current-context), the first wins. Relative paths start at their
    own file. Any other connection option takes the place of what the context says.
  - A token file is read again every minute, and after a 401. An exec plugin is run again when its token or certificate
    is refused, or expires by this machine's clock. It is told that there is no terminal. The task fails if the plugin
    is missing, fails or takes over two minutes, and the plugin is then ended with all that it started.
  - The certificate's chain and name are verified. A CA without key identifiers is accepted, also on Python 3.13.
    Redirects are never followed.
  - O(api_key), O(password), a login in a URL, and the tokens, keys and passwords in an inline kubeconfig are masked in
    results and in the target's log. So are those variables and flags of an exec plugin whose names end like C(SECRET),
    C(TOKEN), C(PASSWORD) or C(_KEY).
  - A private key from a kubeconfig or a plugin reaches OpenSSL through a file that is in no folder, so no signal leaves
    a copy behind.
  - A request fails after 40 seconds of silence. Lost connections, 5xx answers and throttling are retried for about 30
    seconds, which outlasts a restart of the API server.
"""
