"""The images that every lab knows, and pod specs that run them. A spec goes to the builder as `spec=`."""

from pathlib import Path

from tests.builder.fields import given

from .images import Image

PROGRAMS = Path(__file__).with_name("programs")
NGINX_CONFIG = """
daemon off; user root; pid /nginx.pid; events {}
http {
  access_log off;
  client_body_temp_path /body; proxy_temp_path /proxy; fastcgi_temp_path /fastcgi;
  uwsgi_temp_path /uwsgi; scgi_temp_path /scgi;
  server { listen 80; return 200 $hostname; }
}
"""
PAUSE = Image("localhost/pause:1", ("/bin/busybox", "sleep", "2h"), ("busybox",))
APP = Image(
    "localhost/app:1",
    ("/usr/bin/python3.11", "-IS", "/http_server.py"),
    ("python",),
    {"/http_server.py": PROGRAMS / "http_server.py"},
)
# nginx's own image also stops it with SIGQUIT, on which it finishes the requests that it has.
NGINX = Image(
    "localhost/nginx:1",
    ("/usr/sbin/nginx", "-e", "stderr", "-c", "/nginx.conf"),
    ("nginx",),
    {"/nginx.conf": NGINX_CONFIG, "/etc/passwd": "root:x:0:0::/:/\n", "/etc/group": "root:x:0:\n"},
    "SIGQUIT",
)
# The ConfigMap from which each new container of the app takes more of its environment.
SETTINGS = "app-settings"


def app(probe=True, pre_stop=0, cpu="50m", memory="32Mi", limits=None, image=APP, **settings):
    """`settings` are those of programs/http_server.py, in lower case. `pre_stop` is the seconds of a preStop sleep."""
    # On a busy machine, a probe with the usual second of patience would fail a pod that is well.
    readiness = {"httpGet": {"port": 80}, "periodSeconds": 1, "timeoutSeconds": 5}
    container = given(
        name="app",
        image=image.name,
        ports=[{"containerPort": 80}],
        env=[{"name": name, "value": value} for name, value in variables(settings).items()],
        envFrom=[{"configMapRef": {"name": SETTINGS, "optional": True}}],
        resources=given(requests={"cpu": cpu, "memory": memory}, limits=limits),
        readinessProbe=readiness if probe else None,
        lifecycle={"preStop": {"sleep": {"seconds": pre_stop}}} if pre_stop else None,
    )
    return {"containers": [container]}


def nginx(**options):
    return app(image=NGINX, **options)


def variables(settings):
    return {name.upper(): str(float(value)) for name, value in settings.items()}
